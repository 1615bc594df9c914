"""Recording values, and asking about them."""

import json
import random
import shutil
from pathlib import Path

from harness import Bench, heading, quoted, report, report_limit, report_ratio, run

from sections import live

JOB = """
#include <signal.h>
#include <stdlib.h>
int early;
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
__attribute__((noinline)) int draw(unsigned *seed, int index) { return rand_r(seed) % 1000; }
int main(int argc, char **argv) {
    int numbers[200];
    unsigned seed = early = 1;
    for (int rounds = atoi(argv[1]); rounds; rounds--) {
        for (int i = 0; i < 200; i++) numbers[i] = draw(&seed, i);
        qsort(numbers, 200, sizeof *numbers, compare);
    }
    raise(SIGTRAP);
}
"""
ROUNDS, MOVES = 850, 20
LEAST_INSTRUCTIONS = 50e6


def against_valgrind(bench: Bench) -> None:
    heading("Recording values in LLDB, against `valgrind --tool=none`, and how far back they reach")
    for name, command in live.long_jobs(bench).items():
        launch = live.launch_line(command).replace("--no-values ", "")
        *_, launched, info = bench.in_lldb(
            *live.prepare(Path(command[0])), launch, live.DUMP_INFO, cores=None
        )
        bare = live.time_quietly(bench, ["valgrind", "-q", "--tool=none", *command])
        report_limit(name, launched.seconds / bare, "x Valgrind", 3)
        statistics = json.loads(info.output)["threadStats"]
        reach = statistics["traceItemsCount"] - statistics["firstValuesId"]
        report("", f"{reach / 1e6:9.0f} million items", "at least 50", reach >= LEAST_INSTRUCTIONS)


def against_gdb(bench: Bench, program: Path) -> None:
    heading("Recording values, start-up included, against `record full`")
    if not shutil.which("gdb"):
        report("against GDB", "skipped: there is no gdb")
        return
    *_, launched, info = bench.in_lldb(
        *live.prepare(program), "process trace launch -s 1GiB -- 40000", live.DUMP_INFO, cores=None
    )
    theirs = live.seconds_an_instruction_in_gdb(bench, program) * live.count_instructions(
        info.output
    )
    report_ratio("GDB's time is extrapolated", launched.seconds, theirs, 25000)


def ask(bench: Bench, program: Path) -> None:
    start = [*live.prepare(program), f"process trace launch -- {ROUNDS}", live.DUMP_INFO]
    instructions = live.count_instructions(bench.in_lldb(*start, repeats=1)[-1].output)
    if instructions < LEAST_INSTRUCTIONS:
        raise RuntimeError(f"the program ran only {instructions} instructions")
    heading(f"Asking about the values of {instructions / 1e6:.0f} million instructions")
    start[-1] = "thread trace dump instructions"

    oldest = instructions // 100
    ids = [oldest, *random.Random(16).sample(range(oldest, instructions), MOVES)]
    moves = [step for id in ids for step in (f"thread trace goto {id}", "frame variable")]
    seconds = [answer.seconds for answer in bench.in_lldb(*start, *moves, cores=None)[len(start) :]]
    pairs = [1e3 * (move + show) for move, show in zip(seconds[::2], seconds[1::2], strict=True)]
    report_limit("a first move to the start, indexing", pairs[0], "ms", 50)
    report_limit("a later move and variables, at worst", max(pairs[1:]), "ms", 50)

    *_, back = bench.in_lldb(*start, "rsi", "watchpoint set variable early", "rc", cores=None)
    if "watchpoint" not in back.output:
        raise RuntimeError(f"the watchpoint did not stop: {back.output}")
    report_limit("a watchpoint runs back to the start", back.seconds, "s", 0.3)
    *_, listed = bench.in_lldb(*start, "thread trace search --write early", cores=None)
    report("search --write, with no index yet", f"{listed.seconds:9.4g} s")

    for condition in ("$esi == 200", "index == 200"):
        search = f"thread trace search --name draw --condition '{condition}'"
        *_, tested = bench.in_lldb(*start, search, cores=None)
        report_limit(f"{condition} at {ROUNDS * 200} hits", tested.seconds, "s", 10)

    bundle = bench.scratch / "values"
    *_, saved = bench.in_lldb(*start, f"trace save --values {quoted(bundle)}", cores=None)
    size = (bundle / "values.ptrail").stat().st_size
    report("trace save --values", f"{saved.seconds:9.4g} s, {size / 2**20:.0f} MiB")


def measure(bench: Bench) -> None:
    source, program = bench.scratch / "asked.c", bench.scratch / "asked"
    source.write_text(JOB)
    run(["gcc", "-g", "-Wl,-z,now", source, "-o", program], cores=None)
    against_valgrind(bench)
    against_gdb(bench, program)
    ask(bench, program)
