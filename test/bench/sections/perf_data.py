"""Loading and decoding perf.data, against perf's own decoder."""

import shutil
from functools import partial

from harness import Bench, heading, perf_data_of, quoted, report, report_ratio, run


def measure(bench: Bench) -> None:
    heading("Load and first `dump info` of perf.data on one core, against `perf script --itrace=e`")
    if not shutil.which("perf"):
        report("skipped", "perf is not installed")
        return
    for workload in bench.sized(1e8, 1e8):
        path = perf_data_of(bench, workload)
        load, info = bench.in_lldb(f"trace load {quoted(path)}", "thread trace dump info -j")
        perf_script = partial(run, ["perf", "script", "--force", "--itrace=e", "-i", str(path)], 1)
        if errors := perf_script():
            raise RuntimeError(f"perf did not decode all of {path}: {errors[:300]}")
        report_ratio(workload.name, load.seconds + info.seconds, bench.wall(perf_script), 10)
