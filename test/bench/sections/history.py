"""Backtraces, searches and steps, and the Python cursor."""

import json
import subprocess
from functools import partial

from harness import (
    HERE,
    READ_SYMBOLS,
    Bench,
    Workload,
    heading,
    quoted,
    report,
    report_limit,
    report_ratio,
)

BACKTRACE = "thread trace backtrace"
STEPS = [
    f"thread trace {name}{way}"
    for name in ("step-in", "step-over", "step-out", "step-inst")
    for way in ("", " --reverse")
]
# Every program has this function, and none runs it.
FIRST_USES = {"first backtrace": BACKTRACE, "first search": "thread trace search -n abort"}
FULL_RING = 64 << 20
BUSY_JOB = """
import json, os, re, signal
for i in range(1500):
    json.loads(json.dumps([{"a": str(j), "b": re.sub("1+", "x", str(j * i))} for j in range(300)]))
os.kill(os.getpid(), signal.SIGTRAP)
"""
NESTING = HERE.parent / "commands/history/programs/nesting.c"
WALK = """
cursor = {cursor}
for _ in range({count}):
    if cursor.HasValue() and cursor.IsInstruction():
        cursor.GetLoadAddress()
    cursor.Next()
"""


def first_seconds(bench: Bench, workload: Workload, command: str, cores: int) -> float:
    answers = bench.in_lldb(workload.load, READ_SYMBOLS, command, cores=cores, repeats=1)
    return answers[2].seconds


def against_libipt(bench: Bench, workload: Workload, commands: dict[str, str], target: int) -> None:
    for name, command in commands.items():
        ours = partial(first_seconds, bench, workload, command, 1)
        theirs = partial(bench.libipt, workload, repeats=1)
        report_ratio(f"{workload.name}, {name}", *bench.in_turns(ours, theirs), target)


def on_two_cores(bench: Bench, commands: dict[str, str]) -> None:
    heading("The same on two cores, against one")
    for workload in bench.sized(1e9, 1e9):
        for name, command in commands.items():
            two, one = (partial(first_seconds, bench, workload, command, cores) for cores in (2, 1))
            report_ratio(f"{workload.name}, {name}", *bench.in_turns(two, one), 1.7)


def after_one_step(bench: Bench) -> None:
    job = bench.scratch / "busy.py"
    job.write_text(BUSY_JOB)
    *_, first, _, again, info = bench.in_lldb(
        "settings set plugin.trace.intel-pt.recorder emulator",
        "target create /usr/bin/python3",
        f"process trace launch --no-values -s {FULL_RING} -- {quoted(job)}",
        READ_SYMBOLS,
        "thread backtrace",
        BACKTRACE,
        "stepi",
        BACKTRACE,
        "thread trace dump info -j",
    )
    if json.loads(info.output)["threadStats"]["memoryUsage"]["rawTraceInBytes"] != str(FULL_RING):
        raise RuntimeError("the ring is not full")
    report_ratio("Python", again.seconds, first.seconds, 50)


def later_use(bench: Bench, workload: Workload) -> None:
    """Each runs twice, since the first at a place makes LLDB parse its debug information."""
    ids = [workload.items * (7 * step % 10) // 10 + 1 for step in range(10)]
    backtraces = [f"{BACKTRACE} -i {start}" for start in ids]
    steps = [
        line for start in ids for step in STEPS for line in (f"thread trace goto {start}", step)
    ]
    commands = backtraces + steps
    answers = bench.in_lldb(workload.load, BACKTRACE, *commands, *commands)[-len(commands) :]
    theirs = bench.libipt(workload)
    for what, part in ("backtrace", answers[: len(ids)]), ("step", answers[len(ids) :]):
        slowest = max(answer.seconds for answer in part)
        report_ratio(f"{workload.name}, slowest {what}", slowest, theirs, 100)


def memory(bench: Bench, workload: Workload) -> None:
    _, before, after = bench.in_lldb(workload.load, READ_SYMBOLS, BACKTRACE, cores=None, repeats=1)
    report_limit(workload.name, (after.peak_bytes - before.peak_bytes) / 2**20, "MiB more", 128)


def many_gaps(bench: Bench, workload: Workload) -> None:
    """The same trace with libc's file missing."""
    description = workload.read_description()
    for module in description["processes"][0]["modules"]:
        if "libc.so" in module["systemPath"]:
            module["file"] = module["systemPath"] = str(bench.scratch / "missing")
            del module["uuid"]
    path = bench.scratch / "gaps.json"
    path.write_text(json.dumps(description))
    _, before, after, info = bench.in_lldb(
        f"trace load {quoted(path)}",
        READ_SYMBOLS,
        BACKTRACE,
        "thread trace dump info -j",
        cores=None,
        repeats=1,
    )
    gaps = int(json.loads(info.output)["threadStats"]["errors"]["totalCount"])
    what = f"{gaps:,} gaps, in {after.seconds:.1f} s"
    report_limit(what, (after.peak_bytes - before.peak_bytes) / 2**20, "MiB more", 128)


def nesting(bench: Bench) -> None:
    program = bench.scratch / "nesting"
    subprocess.run(["gcc", "-O2", NESTING, "-o", program], check=True)
    for depth in 250_000, 500_000, 1_000_000:
        bundle = bench.scratch / f"nesting-{depth}"
        subprocess.run(
            [bench.build / "test/ptrail-record", bundle, program, str(depth)], check=True
        )
        load, search = f"trace load {quoted(bundle)}", "thread trace search -n bottom -j"
        bottom = json.loads(bench.in_lldb(load, search, repeats=1)[1].output)[0]["id"]
        whole = f"{BACKTRACE} -i {bottom} --all -F /dev/null"
        seconds = bench.in_lldb(load, READ_SYMBOLS, whole)[2].seconds
        report(
            f"{depth} frames", f"{seconds * 1e3:9.1f} ms, {seconds * 1e9 / depth:6.0f} ns a frame"
        )
    steps = f"thread trace goto {bottom}", "thread trace step-out -R -c 100000"
    seconds = bench.in_lldb(load, READ_SYMBOLS, *steps)[-1].seconds
    report_limit("100,000 steps out, backwards", seconds, "s", 1)


def python_cursor(bench: Bench, workload: Workload) -> None:
    def walk(cursor: str) -> str:
        return f"script exec({WALK.format(cursor=cursor, count=min(workload.items, 10**6))!r})"

    thread = "lldb.debugger.GetSelectedTarget().process.thread[0]"
    trace = "lldb.debugger.GetSelectedTarget().GetTrace()"
    ours = bench.in_lldb(workload.load, walk(f"__import__('ptrail').cursor({thread})"))
    theirs = bench.in_lldb(
        workload.load, walk(f"{trace}.CreateNewCursor(lldb.SBError(), {thread})"), builtin=True
    )
    report_ratio(workload.name, ours[1].seconds, theirs[1].seconds)


def measure(bench: Bench) -> None:
    heading("The stack model on one core, against libipt's block decoder merely decoding")
    for workload in bench.sized(1e8, 1e8):
        against_libipt(bench, workload, FIRST_USES, 12)
        later_use(bench, workload)
    on_two_cores(bench, FIRST_USES)
    heading(
        "A backtrace with a full 64 MiB ring, on one core: after a single step, against at first"
    )
    after_one_step(bench)
    heading("LLDB's peak memory after decoding and a backtrace")
    for workload in bench.sized(1e8, 1e10):
        memory(bench, workload)
    for workload in bench.sized(1e9, 1e9):
        many_gaps(bench, workload)
    heading("A first backtrace of deeply nested calls, written out in full")
    nesting(bench)
    heading("Decoding and walking with the Python cursor, against SBTraceCursor")
    for workload in bench.sized(1e5, 1e6):
        python_cursor(bench, workload)
