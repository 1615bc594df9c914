"""Loading a trace and listing its instructions, against LLDB's built-in plug-in."""

import subprocess
from pathlib import Path

from harness import Bench, heading, quoted, report_ratio

DUMP = "thread trace dump instructions"
# The options, and how many times faster ours should be.
FILE_DUMPS = {
    "2,000,000 raw lines": ("-r -c 2000000", 40),
    "200,000 lines with symbols": ("-c 200000", 25),
    "100,000 as JSON": ("-j -c 100000", 40),
}
TWENTY_INSTRUCTIONS = """
void _start(void) {
    for (volatile int i = 0; i < 2; i++) {}
    __asm__ volatile("syscall" : : "a"(231), "D"(0));
}
"""


def compare(bench: Bench, what: str, commands: list[str], target: float, repeats: int) -> None:
    ours = bench.in_lldb(*commands, cores=None, repeats=max(repeats, bench.repeats))
    theirs = bench.in_lldb(*commands, builtin=True, cores=None, repeats=repeats)
    report_ratio(what, sum(a.seconds for a in ours), sum(a.seconds for a in theirs), target)


def record_smallest(bench: Bench) -> Path:
    program, folder = bench.scratch / "smallest", bench.scratch / "smallest-bundle"
    compiler: list[str | Path] = ["gcc", "-g", "-static", "-nostdlib", "-xc", "-", "-o", program]
    subprocess.run(compiler, input=TWENTY_INSTRUCTIONS, text=True, check=True)
    subprocess.run([bench.build / "test/ptrail-record", folder, program], check=True)
    return folder / "trace.json"


def measure(bench: Bench) -> None:
    heading("`trace load` and the first page, against LLDB's built-in plug-in")
    load = f"trace load {quoted(record_smallest(bench))}"
    compare(bench, "about 20 instructions", [load, DUMP], 1, repeats=15)
    workloads = bench.sized(1e7, 1e7)
    for workload in workloads:
        compare(bench, workload.name, [workload.load, DUMP], 20, repeats=1)
    for workload in workloads:
        heading(f"`trace load` and `dump instructions -F` of {workload.name}, against the same")
        file = quoted(bench.scratch / "listing")
        for what, (options, target) in FILE_DUMPS.items():
            compare(bench, what, [workload.load, f"{DUMP} {options} -F {file}"], target, repeats=1)
