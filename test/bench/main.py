"""Measures ptrail beside its peers, and prints ratios from this one run."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from harness import HERE, Bench, heading, report
from workloads import record_workloads

SECTIONS = sorted(path.stem for path in (HERE / "sections").glob("[!_]*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="bundles to measure; by default it records its own"
    )
    parser.add_argument("--only", action="append", choices=SECTIONS, help="run this section alone")
    parser.add_argument("--repeats", type=int, default=3, help="keep the best of this many runs")
    parser.add_argument("--huge", action="store_true", help="record 10 billion instructions too")
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build")
    parser.add_argument("--lldb", default="lldb-22")
    options = parser.parse_args()
    for folder in options.folders:
        if not (folder / "trace.json").is_file():
            parser.error(f"{folder} has no trace.json")

    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    with tempfile.TemporaryDirectory(prefix="ptrail-bench-") as scratch:
        bench = Bench(options.build.resolve(), options.lldb, Path(scratch), options.repeats, [])
        for folder in options.folders or record_workloads(bench.build, options.huge):
            bench.add(folder.resolve())
        heading("Workloads")
        for workload in bench.workloads:
            size = f"{workload.instructions:14,} instructions"
            report(workload.name, f"{size}, a PSB every {workload.psb_period:,} bytes")
        for section in options.only or SECTIONS:
            importlib.import_module(f"sections.{section}").measure(bench)


if __name__ == "__main__":
    main()
