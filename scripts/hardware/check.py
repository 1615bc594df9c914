"""What scripts/check-hardware runs. The truth comes from stepping through the program in LLDB."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

PMU = Path("/sys/bus/event_source/devices/intel_pt")
KERNEL_ADDRESSES = 1 << 63
STEP_TO_THE_END = """
import json, lldb
process, addresses = lldb.debugger.GetSelectedTarget().process, []
while process.is_stopped:
    addresses.append(process.selected_thread.GetFrameAtIndex(0).pc)
    process.selected_thread.StepInstruction(False)
with open("truth.json", "w") as file:
    json.dump(addresses, file)
"""

# Gives the addresses that a trace must hold, from those that it does hold.
Expectation = Callable[[list[int]], list[int]]


class CheckError(Exception):
    """Why a trace could not be made, or is wrong."""


def run(*command: str) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, check=False
    )
    if done.returncode:
        raise CheckError(" ".join(done.stderr.split()) or f"{command[0]} failed")
    return done.stdout


@dataclass
class Debugger:
    lldb: str
    plugin: Path

    def run(self, *commands: str) -> None:
        steps = [f"plugin load {json.dumps(str(self.plugin))}", *commands]
        run(self.lldb, "--no-lldbinit", "--batch", *(w for s in steps for w in ("-o", s)))

    def step_through(self) -> list[int]:
        Path("steps.py").write_text(STEP_TO_THE_END, encoding="utf-8")
        self.run("target create known", "process launch -s", "command script import steps.py")
        return list(json.loads(Path("truth.json").read_text(encoding="utf-8")))

    def list_addresses(self, name: str, *commands: str) -> list[int]:
        listing = Path(f"{name}.json")
        self.run(*commands, f"thread trace dump instructions -f -a -r -j -F {listing}")
        items = json.loads(listing.read_text(encoding="utf-8"))
        for item in [item for item in items if "error" in item][:3]:
            print(f"{name:17} note: item {item['id']} is an error: {item['error']}")
        addresses = [int(item["loadAddress"], 16) for item in items if "loadAddress" in item]
        return [address for address in addresses if address < KERNEL_ADDRESSES]

    def record(self, name: str, options: str, arguments: str = "") -> list[int]:
        return self.list_addresses(
            name,
            "target create known",
            f"process launch -s -- {arguments}",
            f"process trace start {options}",
            "continue",
            f"trace save {name}",
        )

    def record_with_perf(self, name: str, options: str) -> list[int]:
        run("perf", "record", "-o", f"{name}.data", *options.split(), "./known")
        return self.list_addresses(name, f"trace load {name}.data")


def find_function(name: str) -> range:
    for line in run("nm", "--format=posix", "known").splitlines():
        if line.startswith(f"{name} "):
            start, size = (int(word, 16) for word in line.split()[2:])
            return range(start, start + size)
    raise CheckError(f"the program has no {name}")


def newest_rounds(truth: list[int]) -> Expectation:
    """A wrapped ring holds the end of a longer run: two whole rounds at least."""
    entry = find_function("one_round").start
    starts = [index for index, address in enumerate(truth) if address == entry]

    def expect(found: list[int]) -> list[int]:
        rounds = max(found.count(entry), 3) - 1
        tail = truth[starts[0] : starts[1]] * rounds + truth[starts[-1] :]
        return found[: found.index(entry) if entry in found else 0] + tail

    return expect


def compare(found: list[int], expected: list[int]) -> None:
    for index, (ours, true) in enumerate(zip(found, expected, strict=False)):
        if ours != true:
            raise CheckError(f"instruction {index} is {ours:#x}, and should be {true:#x}")
    if len(found) != len(expected):
        raise CheckError(f"it has {len(found)} instructions, and should have {len(expected)}")


def check_all(debugger: Debugger) -> bool:
    source = str(Path(__file__).with_name("known.c"))
    run(
        "cc",
        "-O1",
        "-fno-inline",
        "-static",
        "-nostdlib",
        "-fno-pie",
        "-fno-stack-protector",
        source,
        "-oknown",
    )
    truth = debugger.step_through()
    pick = find_function("pick")
    picks = [address for address in truth if address in pick]
    record, perf = debugger.record, debugger.record_with_perf
    checks: dict[str, tuple[Callable[[str], list[int]], Expectation]] = {
        "per-thread": (lambda name: record(name, ""), lambda _: truth),
        "per-thread-timed": (lambda name: record(name, "--tsc"), lambda _: truth),
        "wrapped-ring": (lambda name: record(name, "-s 16KiB", "long"), newest_rounds(truth)),
        "filter": (lambda name: record(name, "--filter pick"), lambda _: picks),
        "per-cpu": (lambda name: record(name, "-c"), lambda _: truth),
        "perf-per-thread": (lambda n: perf(n, "-e intel_pt//u --per-thread"), lambda _: truth),
        "perf-per-cpu": (lambda name: perf(name, "-e intel_pt//u"), lambda _: truth),
        "perf-default": (lambda name: perf(name, "-e intel_pt//"), lambda _: truth),
    }
    failures = 0
    for name, (make, expect) in checks.items():
        try:
            found = make(name)
            compare(found, expect(found))
            print(f"{name:17} ok: {len(found)} instructions", flush=True)
        except (CheckError, subprocess.TimeoutExpired) as error:
            failures += 1
            print(f"{name:17} FAILED: {error}", flush=True)
    print(f"\n{len(checks) - failures} of {len(checks)} traces equal the truth.")
    return not failures


def describe_machine(debugger: Debugger) -> Iterator[tuple[str, str]]:
    first_cpu = Path("/proc/cpuinfo").read_text(encoding="utf-8").split("\n\n")[0]
    for key, _, value in (line.partition(":") for line in first_cpu.splitlines()):
        if key.strip() in ("model name", "cpu family", "model", "stepping", "microcode"):
            yield key.strip(), value
    yield "kernel", platform.release()
    yield "root", "yes" if os.geteuid() == 0 else "no"
    yield "paranoid", Path("/proc/sys/kernel/perf_event_paranoid").read_text(encoding="utf-8")
    yield "lldb", run(debugger.lldb, "--version").splitlines()[0]
    yield "perf", run("perf", "--version")
    capabilities = sorted(PMU.glob("caps/*"))
    yield "intel_pt", " ".join(f"{c.name}={c.read_text().strip()}" for c in capabilities) or "none"


def main() -> None:
    parser = argparse.ArgumentParser(prog="check-hardware", description=__doc__)
    parser.add_argument("--lldb", required=True)
    parser.add_argument("--plugin", type=Path, required=True)
    parser.add_argument("--keep", type=Path, help="keep the traces here even if all are right")
    options = parser.parse_args()
    debugger = Debugger(options.lldb, options.plugin.resolve())
    folder = (options.keep or Path(tempfile.mkdtemp(prefix="ptrail-hardware-"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    try:
        for key, value in describe_machine(debugger):
            print(f"{key:17} {value.strip()}")
        print()
        is_right = check_all(debugger)
    except CheckError as error:
        sys.exit(f"check-hardware: {error}")
    if is_right and not options.keep:
        shutil.rmtree(folder)
    print("Please send this report" + ("." if is_right else f", with the traces in {folder}."))
    sys.exit(0 if is_right else 1)


if __name__ == "__main__":
    main()
