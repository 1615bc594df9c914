"""What per-CPU recordings cost beyond per-thread ones."""

from harness import Bench, Workload, heading, report, report_limit


def decode_seconds(bench: Bench, workload: Workload) -> float:
    return bench.tool("time_core", "decode", workload.description)["seconds"]


def measure(bench: Bench) -> None:
    pairs = [
        (cpus, threads)
        for cpus in bench.workloads
        for threads in bench.workloads
        if cpus.per_cpu
        and not threads.per_cpu
        and cpus.threads == threads.threads
        and abs(cpus.instructions - threads.instructions) < cpus.instructions / 20
    ]
    if pairs:
        heading("Decoding per CPU, against the same program per thread")
    for cpus, threads in pairs:
        cost = decode_seconds(bench, cpus) / decode_seconds(bench, threads)
        report_limit(f"{cpus.name} / {threads.name}", cost, "times as long", 1.5)

    heading("Correlating context switches, each with one instruction to decode")
    for cpu_count, switches in (2, 10**4), (8, 10**5), (2, 10**6), (64, 10**6):
        seconds = bench.tool("time_correlation", str(cpu_count), str(switches))["seconds"]
        figure = f"{seconds * 1e3:9.1f} ms, {seconds * 1e9 / switches:4.0f} ns a switch"
        report(f"{cpu_count} CPUs, {switches:,} switches", figure)
