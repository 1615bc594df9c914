"""The first decode of a trace, its memory, and walking it."""

import json
import shutil
from functools import partial

from harness import ALL_CORES, Bench, Workload, heading, report, report_limit, report_ratio, run

DUMP_INFO = "thread trace dump info -j"
# LLDB's own plug-in needs 40 bytes an item, and as much again while its array grows.
MOST_FOR_BUILTIN = 1e8
# What `rewrite-trace` makes of a workload: a name, the PSB period, the packets and the target.
# ptrail's recorders write a PSB every 2 KiB, and perf every 16 KiB.
VARIANTS = [
    ("PSB 2 KiB", 2048, "plain", 25),
    ("PSB 16 KiB", 16384, "plain", 25),
    ("MTC and CYC", 16384, "cycles", 16),
    ("rare events", 16384, "events", 10),
]


def first_decode(
    bench: Bench, workload: Workload, cores: int | None, repeats: int | None = None
) -> float:
    return bench.in_lldb(workload.load, DUMP_INFO, cores=cores, repeats=repeats)[1].seconds


def compare_with_libipt(bench: Bench, name: str, workload: Workload, target: float | None) -> None:
    ours = partial(first_decode, bench, workload, cores=1, repeats=1)
    theirs = partial(bench.libipt, workload, repeats=1)
    report_ratio(name, *bench.in_turns(ours, theirs), target)


def against_libipt(bench: Bench) -> None:
    heading("First `dump info` on one core, against libipt's block decoder")
    for workload in bench.workloads:
        if workload.threads == 1 and not workload.per_cpu and workload.instructions < 2e9:
            target = 25 if workload.instructions > 0.9e8 else None
            compare_with_libipt(bench, workload.name, workload, target)


def other_packets(bench: Bench) -> None:
    heading("The same with other packets; rare events are an overflow or a transaction per PSB")
    folder, rewrite = bench.scratch / "rewritten", bench.build / "test/decode/rewrite-trace"
    for workload in bench.sized(1e8, 1e8):
        for name, period, packets, target in VARIANTS:
            run([rewrite, workload.description, folder, str(period), packets], None)
            compare_with_libipt(bench, f"{workload.name}, {name}", bench.describe(folder), target)
            shutil.rmtree(folder)


def against_builtin(bench: Bench) -> None:
    heading(f"First `dump info` on {len(ALL_CORES)} cores, against LLDB's built-in plug-in")
    for workload in bench.sized(1e7, MOST_FOR_BUILTIN):
        theirs = bench.in_lldb(workload.load, DUMP_INFO, builtin=True, cores=None, repeats=1)[1]
        target = 600 if workload.instructions > 0.9e8 else None
        report_ratio(workload.name, first_decode(bench, workload, None), theirs.seconds, target)


def scaling(bench: Bench) -> None:
    if len(ALL_CORES) > 1:
        heading("First `dump info` on two cores, against one")
        for workload in bench.sized(1e9, 1e10):
            two, one = first_decode(bench, workload, 2), first_decode(bench, workload, 1)
            report_ratio(workload.name, two, one, 1.7)
    heading("Decoding every thread through the C API, on one core")
    for workload in sorted(bench.workloads, key=lambda workload: workload.instructions):
        seconds = bench.tool("time_core", "decode", workload.description)["seconds"]
        report(
            f"{workload.name} ({workload.threads} thread{'s' * (workload.threads > 1)})",
            f"{seconds * 1e3:9.1f} ms, {seconds * 1e9 / max(workload.items, 1):6.3f} ns an item",
        )


def memory(bench: Bench) -> None:
    heading("Memory; the raw trace is read as needed and not kept")
    for workload in bench.sized(1e8, 1e10):
        load, info = bench.in_lldb(workload.load, DUMP_INFO, cores=None, repeats=1)
        usage = json.loads(info.output)["threadStats"]["memoryUsage"]
        report_limit(workload.name, usage["avgPerItemInBytes"], "bytes kept an item", 0.1)
        growth = (info.peak_bytes - load.peak_bytes) / 2**20
        report_limit(workload.name, growth, "MiB more at LLDB's peak", 128)


def cursor(bench: Bench) -> None:
    heading("Decoding and walking with the C cursor, against libipt's instruction decoder")
    for workload in bench.sized(1e8, 1e8):
        for way in "forwards", "backwards":
            ours = bench.tool("time_core", way, workload.description)["seconds"]
            report_ratio(f"{workload.name}, {way}", ours, bench.libipt(workload, "instruction"), 20)


def seeking(bench: Bench) -> None:
    heading("The slowest of 20 seeks with a page of raw output")
    for workload in bench.sized(1e8, 1e10):
        ids = (workload.items * (7 * step % 20) // 20 for step in range(20))
        pages = [f"thread trace dump instructions -r -f -i {start}" for start in ids]
        answers = bench.in_lldb(workload.load, DUMP_INFO, *pages, cores=None)
        report_limit(workload.name, max(page.seconds for page in answers[2:]) * 1e3, "ms", 10)


def measure(bench: Bench) -> None:
    for part in against_libipt, other_packets, against_builtin, scaling, memory, cursor, seeking:
        part(bench)
