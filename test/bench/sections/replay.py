"""A trace as a process: loading it, moving in it, and LLDB's own steps."""

import json
import statistics
import subprocess

from harness import Bench, Workload, heading, quoted, report, report_limit, report_ratio

PROCESSES = 1500
LONG_CALL = """
static volatile long sink;
static void add(long n) { sink += n; }
static void work(void) { for (long i = 0; i < 6000000; i++) add(i); }
int main(void) {
    work();
    return 0;
}
"""


def moves(bench: Bench, workload: Workload) -> None:
    """Each place is visited twice, since the first time makes LLDB parse its debug information."""
    info = bench.in_lldb(workload.load, "thread trace dump info -j", repeats=1)[1].output
    items = int(json.loads(info)["threadStats"]["traceItemsCount"])
    ids = [items * (7 * step % 20) // 20 + 1 for step in range(20)]
    commands = [line for item in ids for line in (f"thread trace goto {item}", "bt")]
    answers = bench.in_lldb(workload.load, *commands, *commands)[-len(commands) :]
    times = [
        1e3 * (a.seconds + b.seconds) for a, b in zip(answers[::2], answers[1::2], strict=True)
    ]
    report_limit(f"{workload.name}, slowest", max(times), "ms", 20)
    report(f"{workload.name}, median", f"{statistics.median(times):9.4g} ms")


def long_call(bench: Bench) -> None:
    source, program, bundle = (bench.scratch / name for name in ("call.c", "call", "call.bundle"))
    source.write_text(LONG_CALL)
    subprocess.run(["gcc", "-g", source, "-o", program], check=True)
    record = bench.build / "test/ptrail-record"
    subprocess.run([record, "-s", str(64 << 20), bundle, program], check=True)
    *_, forwards, backwards = bench.in_lldb(
        f"trace load {quoted(bundle)}", "breakpoint set -n main", "rc", "next", "rn"
    )
    if "call.c:7" not in forwards.output or "call.c:6" not in backwards.output:
        raise RuntimeError(f"the steps went astray: {forwards.output}{backwards.output}")
    report_limit("next", forwards.seconds * 1e3, "ms", 100)
    report_limit("rn", backwards.seconds * 1e3, "ms", 100)


def many_processes(bench: Bench, workload: Workload) -> None:
    description = workload.read_description()
    model = description["processes"][0]
    buffer = model["threads"][0]["iptTrace"]
    description["processes"] = [
        {**model, "pid": pid, "threads": [{"tid": pid, "iptTrace": buffer}]}
        for pid in range(1, PROCESSES + 1)
    ]
    path = bench.scratch / "processes.json"
    path.write_text(json.dumps(description))
    compare_loads(bench, f"{PROCESSES} processes", f"trace load {quoted(path)}", 1)


def compare_loads(bench: Bench, what: str, load: str, target: float | None = None) -> None:
    ours, theirs = (bench.in_lldb(load, builtin=builtin)[0] for builtin in (False, True))
    report_ratio(what, ours.seconds, theirs.seconds, target)


def measure(bench: Bench) -> None:
    heading("A move to any item and a `bt`, on one core")
    for workload in bench.workloads:
        if workload.instructions >= 9e8 or workload.threads > 1:
            moves(bench, workload)
    heading("A step over a call of 100 million instructions, on one core")
    long_call(bench)
    heading("`trace load`, against LLDB's own plug-in")
    for workload in bench.sized(1e8, 1e9):
        compare_loads(bench, workload.name, workload.load)
    for workload in bench.sized(1e8, 1e8)[:1]:
        many_processes(bench, workload)
