"""Call trees, profiles and exports of a whole trace."""

import os
import shutil

from harness import (
    HERE,
    READ_SYMBOLS,
    Bench,
    Workload,
    heading,
    perf_data_of,
    quoted,
    report,
    report_ratio,
    run,
)

from sections.history import against_libipt, on_two_cores

TOTALS = {
    "profile": "thread trace dump profile",
    "export folded": f"thread trace export folded -f {os.devnull}",
}
SWITCHING = HERE.parent / "commands/history/programs/switching.c"


def after_symbols(bench: Bench, workload: Workload, command: str) -> float:
    return bench.in_lldb(workload.load, READ_SYMBOLS, f"thread trace {command}")[2].seconds


def against_builtin(bench: Bench) -> None:
    heading("`function-calls -F`, symbol reading included, against LLDB's built-in plug-in")
    command = f"thread trace dump function-calls -F {quoted(bench.scratch / 'calls.txt')}"
    for workload in bench.sized(1e5, 1e6):
        theirs = bench.in_lldb(workload.load, command, builtin=True, repeats=1)[1]
        ours = bench.in_lldb(workload.load, command)[1]
        report_ratio(workload.name, ours.seconds, theirs.seconds, 20)


def totals(bench: Bench) -> None:
    heading("First profile and folded stacks on one core, against libipt's block decoder")
    for workload in bench.sized(1e8, 1e8):
        against_libipt(bench, workload, TOTALS, 8)
    on_two_cores(bench, TOTALS)


def second_profile(bench: Bench) -> None:
    heading("A second profile and its next page, against the first")
    command = "thread trace dump profile"
    for workload in bench.sized(1e8, 1e8):
        first, second, page = bench.in_lldb(
            workload.load, READ_SYMBOLS, command, command, f"{command} --continue"
        )[2:]
        report_ratio(f"{workload.name}, again", second.seconds, first.seconds, 50)
        report_ratio(f"{workload.name}, next page", page.seconds, first.seconds, 50)


def coroutines(bench: Bench) -> None:
    heading("A profile of as many switches of stacks as there are frames below them")
    program = bench.scratch / "switching"
    run(["gcc", "-O1", SWITCHING, "-o", program], cores=None)
    for count in 20_000, 80_000:
        bundle = bench.scratch / f"switching-{count}"
        run([bench.build / "test/ptrail-record", bundle, program, str(count)], cores=None)
        load = f"trace load {quoted(bundle)}"
        seconds = bench.in_lldb(load, READ_SYMBOLS, "thread trace dump profile")[2].seconds
        report(
            f"{count} switches", f"{seconds * 1e3:9.1f} ms, {seconds * 1e9 / count:6.0f} ns each"
        )


def against_perf(bench: Bench) -> None:
    heading("`function-calls` to /dev/null on one core, against `perf script --call-trace`")
    if not shutil.which("perf"):
        report("skipped", "perf is not installed")
        return
    for workload in bench.sized(1e8, 1e8):
        recording = perf_data_of(bench, workload)
        script = f"perf script -f --call-trace -i {quoted(recording)} > {os.devnull}"
        theirs = bench.wall(lambda: run(["sh", "-c", script], cores=1), repeats=1)  # noqa: B023
        ours = after_symbols(bench, workload, f"dump function-calls -F {os.devnull}")
        report_ratio(workload.name, ours, theirs, 2)


def other_views(bench: Bench) -> None:
    heading("Other views, each as the first command on one core, against libipt's block decoder")
    commands = {
        "first page of calls": "dump function-calls",
        "function-calls -d 6": "dump function-calls -d 6",
        "profile -n malloc": "dump profile -n malloc",
        "export ctf": f"export ctf -f {os.devnull}",
    }
    for workload in bench.sized(1e8, 1e8)[:1]:
        for name, command in commands.items():
            ours = after_symbols(bench, workload, command)
            report_ratio(f"{workload.name}, {name}", ours, bench.libipt(workload))


def measure(bench: Bench) -> None:
    for part in against_builtin, totals, second_profile, coroutines, against_perf, other_views:
        part(bench)
