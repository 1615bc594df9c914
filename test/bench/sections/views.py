"""Call trees, profiles and exports of a whole trace."""

import os
import shutil

from harness import (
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


def after_symbols(bench: Bench, workload: Workload, command: str) -> float:
    return bench.in_lldb(workload.load, READ_SYMBOLS, f"thread trace {command}")[2].seconds


def against_builtin(bench: Bench) -> None:
    heading("`function-calls -F`, symbol reading included, against LLDB's built-in plug-in")
    command = f"thread trace dump function-calls -F {quoted(bench.scratch / 'calls.txt')}"
    for workload in bench.sized(1e5, 1e6):
        theirs = bench.in_lldb(workload.load, command, builtin=True, repeats=1)[1]
        ours = bench.in_lldb(workload.load, command)[1]
        report_ratio(workload.name, ours.seconds, theirs.seconds, 20)


def profile(bench: Bench) -> None:
    heading("First `dump profile` on one core, against libipt's block decoder")
    for workload in bench.sized(1e8, 1e8):
        ours = after_symbols(bench, workload, "dump profile")
        report_ratio(workload.name, ours, bench.libipt(workload), 2)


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
        "export folded": f"export folded -f {os.devnull}",
    }
    for workload in bench.sized(1e8, 1e8)[:1]:
        for name, command in commands.items():
            ours = after_symbols(bench, workload, command)
            report_ratio(f"{workload.name}, {name}", ours, bench.libipt(workload))


def measure(bench: Bench) -> None:
    for part in against_builtin, profile, against_perf, other_views:
        part(bench)
