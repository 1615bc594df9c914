"""Exports nest, add up, and keep odd names as text."""

import json
import re
import subprocess
from collections import Counter
from decimal import Decimal

from driver import SCRATCH, ask, build, record

ODD = 'a;b "c"\\ \n\x1b[0m 7'
FILE = SCRATCH / "exported"


def export(bundle, form, options=""):
    (said,) = ask(bundle, f"export {form} -f '{FILE}' {options}")
    assert said.startswith("Wrote "), said
    return FILE.read_text()


def slices_of(bundle, options):
    events = json.loads(export(bundle, "ctf", options), parse_float=Decimal)
    slices = [event for event in events if event["ph"] == "X"]
    assert {e["tid"] for e in events if e["ph"] == "M"} >= {each["tid"] for each in slices}
    # Viewers have only the times to go by, so no two edges may be equal.
    stack = []
    for each in sorted(slices, key=lambda each: (each["tid"], each["ts"])):
        each["end"] = each["ts"] + each["dur"]
        while stack and (stack[-1]["tid"] != each["tid"] or stack[-1]["end"] < each["ts"]):
            stack.pop()
        assert each["dur"] > 0
        assert not stack or stack[-1]["ts"] < each["ts"] < each["end"] < stack[-1]["end"], each
        each["callers"] = [caller["name"] for caller in stack]
        stack.append(each)
    return slices


def named(slices, name):
    return [each for each in slices if each["name"] == name]


def weights(text):
    """Functions may share a name, and so stacks a line's text, which viewers add up."""
    stacks = Counter()
    for stack, weight in re.findall(r"(.*) (\d+)\n", text):
        stacks[stack] += int(weight)
    return stacks


program = build("names.c", "-O0", "-pthread", "-g0")
subprocess.run(["objcopy", f"--redefine-sym=odd={ODD}", program], check=True)

timed = record(program, "-t")
everything = slices_of(timed, "-t all")
assert sorted(each["callers"][-1] for each in named(everything, ODD)) == ["main"] + ["worker"] * 5
assert len({each["tid"] for each in everything}) == 2
assert any(e["dur"] >= 20000 and "usleep" in e["callers"] for e in named(everything, "[untraced]"))
long_ones = slices_of(timed, "-t 2 -d 15.5ms")
assert named(long_ones, "worker") and all(each["dur"] >= 15500 for each in long_ones)

stacks = weights(export(timed, "folded", "all"))
rows, tree, outline, table = ask(
    timed,
    "dump profile -a -j all",
    "dump function-calls -a 2",
    "dump function-calls -d 9 2",
    "dump profile -a all",
)
assert sum(stacks.values()) == sum(row["selfInstructions"] for row in rows)
(odd,) = (row for row in rows if row["function"] == ODD)
as_text = 'a;b "c"\\ \\x0a\\x1b[0m 7'
as_frame = ";" + as_text.replace(";", "\\x3b")
assert sum(w for stack, w in stacks.items() if stack.endswith(as_frame)) == odd["selfInstructions"]
assert all(as_text in text and "\x1b" not in text for text in (tree, outline, table))
by_time = weights(export(timed, "folded", "-t 2 --time"))
assert max(by_time, key=by_time.get).endswith(";[untraced]") and max(by_time.values()) >= 2e7

untimed = record(program)
(worker,) = named(slices_of(untimed, "-t 2 --ids"), "worker")
assert int(worker["ts"]) == worker["args"]["id"]
calls = named(slices_of(untimed, "-t 2"), ODD)
part = slices_of(untimed, f"-t 2 -i {int(calls[1]['ts'])} -e {int(calls[3]['end']) - 1}")
assert [each["callers"][-1] for each in named(part, ODD)] == ["worker"] * 3
assert not named(slices_of(untimed, "-t 2 -d 50"), ODD)
