"""Recording with the emulator, and stopping with a full buffer."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from harness import Bench, heading, quoted, report, report_limit, report_ratio, run

SORTING_JOB = """
#include <signal.h>
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(int argc, char **argv) {
    int numbers[200];
    for (unsigned rounds = atoi(argv[1]), seed = 1; rounds; rounds--) {
        for (int i = 0; i < 200; i++) numbers[i] = rand_r(&seed) % 1000;
        qsort(numbers, 200, sizeof *numbers, compare);
    }
    raise(SIGTRAP);
}
"""
PERL_JOB = """
my %seen;
$seen{$_ % 5000} = substr("abc$_", 1, 2) for 1..1200000;
"""
PYTHON_JOB = """
import json, re
for i in range(600):
    json.loads(json.dumps([{"a": str(j), "b": re.sub("1+", "x", str(j * i))} for j in range(300)]))
"""
ROUNDS, ROUNDS_TO_FILL_THE_RING = 20000, 40000
# GDB cannot record the vector instructions that glibc would choose.
PLAIN_LIBC = (
    "glibc.cpu.hwcaps=-AVX2,-AVX,-AVX512F,-AVX512VL,-AVX_Fast_Unaligned_Load,-XSAVEC,-XSAVE"
)
DUMP_INFO = "thread trace dump info -j"
PAGE = "thread trace dump instructions"


def prepare(program: Path) -> list[str]:
    return [
        "settings set plugin.trace.intel-pt.recorder emulator",
        f"target create {quoted(program)}",
    ]


def count_instructions(info: str) -> int:
    statistics = json.loads(info)["threadStats"]
    return int(statistics["traceItemsCount"] - statistics["events"]["totalCount"])


def launch_line(command: list[str]) -> str:
    arguments = " ".join(quoted(Path(word)) for word in command[1:])
    return f"process trace launch --no-values -s 1GiB -o /dev/null -- {arguments}"


def long_jobs(bench: Bench) -> dict[str, list[str]]:
    """Commands that run a few billion instructions each."""
    perl, python = bench.scratch / "job.pl", bench.scratch / "job.py"
    perl.write_text(PERL_JOB)
    python.write_text(PYTHON_JOB)
    return {
        "perl": ["/usr/bin/perl", str(perl)],
        "python": ["/usr/bin/python3", str(python)],
        "xz": ["/usr/bin/xz", "-T1", "-3", "-c", "/usr/bin/perl"],
    }


def against_valgrind(bench: Bench) -> None:
    heading("Recording control flow in LLDB, against `valgrind --tool=none` and a native run")
    for name, command in long_jobs(bench).items():
        *_, launched, info = bench.in_lldb(
            *prepare(Path(command[0])), launch_line(command), DUMP_INFO, cores=None
        )
        billions = count_instructions(info.output) / 1e9
        if billions < 1:
            raise RuntimeError(f"{name} ran only {billions:.2f} billion instructions")
        bare = time_quietly(bench, ["valgrind", "-q", "--tool=none", *command])
        report_limit(f"{name}, {billions:.1f} billion", launched.seconds / bare, "x Valgrind", 2)
        report("", f"{launched.seconds / time_quietly(bench, command):9.4g} x native")


def time_quietly(bench: Bench, command: list[str]) -> float:
    return bench.wall(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))


def start_up(bench: Bench) -> None:
    heading("A program that does nothing, from `process trace launch` to its exit")
    for command in (["/usr/bin/true"], ["/usr/bin/python3", "-cpass"]):
        program = Path(command[0])
        *_, traced = bench.in_lldb(*prepare(program), launch_line(command), cores=None)
        native_line = f"process launch -- {' '.join(command[1:])}"
        *_, native = bench.in_lldb(*prepare(program), native_line, cores=None)
        report(
            program.name,
            f"{traced.seconds * 1e3:9.1f} ms; `process launch` {native.seconds * 1e3:.1f} ms",
        )


def seconds_an_instruction_in_gdb(bench: Bench, program: Path) -> float:
    """Its start-up is timed apart and left out."""
    outputs: list[str] = []

    def debug(*commands: str) -> None:
        steps = [
            f"set environment GLIBC_TUNABLES={PLAIN_LIBC}",
            "set print frame-info location",
            "break main",
            "run",
            "break raise",
        ]
        words = [word for step in (*steps, *commands) for word in ("-ex", step)]
        outputs.append(run(["gdb", "-nx", "-batch", *words, "--args", program, "1"], cores=None))

    start_up = bench.wall(debug)
    whole = bench.wall(lambda: debug("record full", "continue", "info record"), repeats=1)
    count = re.search(r"Log contains (\d+) instructions", outputs[-1])
    if not count:
        raise RuntimeError(f"GDB recorded nothing: {outputs[-1]}")
    return (whole - start_up) / int(count[1])


def against_gdb(bench: Bench, program: Path) -> None:
    heading("`process trace launch` in the emulator, start-up included, against `record full`")
    launch = f"process trace launch --no-values -s 128MiB -- {ROUNDS}"
    *_, launched, info = bench.in_lldb(*prepare(program), launch, DUMP_INFO, cores=None)
    instructions = count_instructions(info.output)
    report(
        "recording", f"{instructions / launched.seconds / 1e6:9.0f} million instructions a second"
    )
    if shutil.which("gdb"):
        theirs = seconds_an_instruction_in_gdb(bench, program) * instructions
        report_ratio("GDB's time is extrapolated", launched.seconds, theirs, 10000)
    else:
        report("against GDB", "skipped: there is no gdb")


def stop_with_a_full_ring(bench: Bench, program: Path) -> None:
    heading("A page of instructions with a full 64 MiB ring: after a single step, against at first")
    launch = f"process trace launch --no-values -s 64MiB -- {ROUNDS_TO_FILL_THE_RING}"
    *_, first, _, again, info = bench.in_lldb(
        *prepare(program), launch, PAGE, "stepi", PAGE, DUMP_INFO, cores=None
    )
    if json.loads(info.output)["threadStats"]["memoryUsage"]["rawTraceInBytes"] != str(64 << 20):
        raise RuntimeError("the ring is not full")
    report_ratio("sorting", again.seconds, first.seconds, 10)


def measure(bench: Bench) -> None:
    source, program = bench.scratch / "sorting.c", bench.scratch / "sorting"
    source.write_text(SORTING_JOB)
    run(["gcc", "-O2", "-Wl,-z,now", source, "-o", program], cores=None)
    against_valgrind(bench)
    start_up(bench)
    against_gdb(bench, program)
    stop_with_a_full_ring(bench, program)
