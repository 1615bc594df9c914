"""What the sections of the bench share: workloads, ways to time things, and the report."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ALL_CORES = sorted(os.sched_getaffinity(0))
# Makes LLDB read and index every module's symbols, which is not ours to speed up.
READ_SYMBOLS = "script lldb.debugger.GetSelectedTarget().FindFunctions('main')"


@dataclass(frozen=True)
class Workload:
    """A folder with a bundle, and perhaps the same recording as perf.data."""

    folder: Path
    instructions: int
    items: int
    threads: int
    per_cpu: bool
    psb_period: int  # the mean number of bytes from one PSB to the next

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def description(self) -> Path:
        return self.folder / "trace.json"

    @property
    def load(self) -> str:
        return f"trace load {quoted(self.description)}"

    def read_description(self) -> Any:
        """With absolute paths, so that a changed copy may lie anywhere."""
        description = json.loads(self.description.read_text())
        for process in description["processes"]:
            for module in process["modules"]:
                module["file"] = str(self.folder / module.get("file", module["systemPath"]))
            for thread in process["threads"]:
                thread["iptTrace"] = str(self.folder / thread["iptTrace"])
        return description


@dataclass(frozen=True)
class Answer:
    """One LLDB command: its best time of all repeats, and LLDB's peak memory up to its end."""

    seconds: float
    peak_bytes: int
    output: str


def quoted(path: Path) -> str:
    """The path as one argument of an LLDB command."""
    return "'" + str(path).replace("'", "'\"'\"'") + "'"


def run(command: Sequence[str | Path], cores: int | None, **options: str) -> str:
    """Runs a program on that many cores (None for all), with `options` in its environment."""
    return subprocess.run(
        command,
        check=True,
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        env=os.environ | options,
        preexec_fn=lambda: os.sched_setaffinity(0, ALL_CORES[-(cores or len(ALL_CORES)) :]),
    ).stdout


@dataclass(eq=False)
class Bench:
    """Each measurement is cold, in a new process, and the best of `repeats`."""

    build: Path
    lldb: str
    scratch: Path
    repeats: int
    workloads: list[Workload]

    def describe(self, folder: Path) -> Workload:
        facts = self.tool("time_core", "decode", folder / "trace.json", repeats=1)
        instructions, items, threads = (int(facts[k]) for k in ("instructions", "items", "threads"))
        per_cpu, psb_period = bool(facts["per_cpu"]), int(facts["psb_period"])
        return Workload(folder, instructions, items, threads, per_cpu, psb_period)

    def add(self, folder: Path) -> None:
        self.workloads.append(self.describe(folder))

    def sized(self, least: float, most: float) -> list[Workload]:
        """The workloads of one thread with about that many instructions."""
        return [
            workload
            for workload in self.workloads
            if workload.threads == 1 and 0.9 * least <= workload.instructions <= 1.5 * most
        ]

    def tool(
        self, name: str, *arguments: str | Path, cores: int | None = 1, repeats: int | None = None
    ) -> dict[str, float]:
        """Runs a C program of this folder, and gives the JSON of its fastest run."""
        command = [self.build / "test/bench" / name, *arguments]
        runs = [json.loads(run(command, cores)) for _ in range(repeats or self.repeats)]
        fastest: dict[str, float] = min(runs, key=lambda facts: float(facts["seconds"]))
        return fastest

    def libipt(
        self, workload: Workload, decoder: str = "block", repeats: int | None = None
    ) -> float:
        """The seconds that libipt's `block` or `instruction` decoder needs, on one core.

        It is measured anew each time, as a machine's speed drifts. Call it right beside our run.
        """
        is_slow = decoder != "block" or workload.instructions > 5e8
        repeats = 1 if is_slow else repeats
        return self.tool("time_libipt", decoder, workload.description, repeats=repeats)["seconds"]

    def in_turns(
        self, ours: Callable[[], float], theirs: Callable[[], float]
    ) -> tuple[float, float]:
        """The best seconds of each, from single runs that alternate."""
        pairs = [(ours(), theirs()) for _ in range(self.repeats)]
        return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)

    def in_lldb(
        self,
        *commands: str,
        builtin: bool = False,
        cores: int | None = 1,
        repeats: int | None = None,
    ) -> list[Answer]:
        """Times each command, with ptrail loaded or else with LLDB's built-in plug-in."""
        request = self.scratch / "request.json"
        request.write_text(json.dumps(commands))
        steps = [] if builtin else [f"plugin load {quoted(self.build / 'libptrail.so')}"]
        steps.append(f"command script import {quoted(HERE / 'in_lldb.py')}")
        command = [self.lldb, "-x", "-b", *(word for step in steps for word in ("-o", step))]
        runs = []
        for _ in range(repeats or self.repeats):
            run(command, cores, PTRAIL_BENCH_REQUEST=str(request))
            runs.append(json.loads(request.with_suffix(".answer").read_text()))
        for text, answer in zip(commands, runs[0], strict=True):
            if not answer["succeeded"]:
                raise RuntimeError(f"`{text}` failed: {answer['output']}")
        return [
            Answer(min(a["seconds"] for a in same), same[0]["peak_bytes"], same[0]["output"])
            for same in zip(*runs, strict=True)
        ]

    def wall(self, action: Callable[[], object], repeats: int | None = None) -> float:
        """The best time of anything else, such as `lambda: run([...], cores=1)`."""
        times = []
        for _ in range(repeats or self.repeats):
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
        return min(times)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def report(what: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"{target:>16}  {'' if met else 'MISSED'}" if target else ""
    print(f"  {what:<34} {figure:<44}{verdict}".rstrip(), flush=True)


def report_ratio(what: str, ours: float, theirs: float, target: float | None = None) -> None:
    """Both times are in seconds; `target` is how many times faster ours should be."""
    figure = f"{ours * 1e3:9.1f} ms against {theirs * 1e3:9.1f} ms {theirs / ours:8.1f}x"
    report(what, figure, f"at least {target:g}x" if target else "", theirs / ours >= (target or 0))


def report_limit(what: str, value: float, unit: str, limit: float) -> None:
    report(what, f"{value:9.4g} {unit}", f"at most {limit:g}", value <= limit)


def perf_data_of(bench: Bench, workload: Workload) -> Path:
    path = workload.folder / "perf.data"
    if not path.exists():
        path = bench.scratch / f"{workload.name}.data"
        run([bench.build / "test/bench/bundle_to_perf_data", workload.description, path], None)
    return path
