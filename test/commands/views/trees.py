"""Call trees of a program whose calls are known."""

import collections
import re

from driver import SCRATCH, ask, build, record


def flatten(calls, callers=()):
    """Gives each segment's stack of names, first id and last id, in order."""
    for call in calls:
        stack = (*callers, call["function"])
        if "untracedPrefixSegment" in call:
            yield from flatten([call["untracedPrefixSegment"]["nestedCall"]], stack)
        for segment in call["tracedSegments"]:
            yield stack, int(segment["firstInstructionId"]), int(segment["lastInstructionId"])
            if "nestedCall" in segment:
                yield from flatten([segment["nestedCall"]], stack)


def check_segments(bundle):
    tree, text, items = ask(
        bundle,
        "dump function-calls -a -j",
        "dump function-calls -a",
        "dump instructions -r -f -a -j",
    )
    segments = list(flatten(tree))
    instructions = {item["id"] for item in items}
    lines = re.findall(r"^( *)\S.*  \[(\d+), (\d+)\]$", text, re.MULTILINE)
    for ranges in [s[1:] for s in segments], [tuple(map(int, line[1:])) for line in lines]:
        covered = [i for a, b in ranges for i in range(a, b + 1) if i in instructions]
        assert covered == sorted(instructions)
    depths = {int(last): len(indent) // 2 + 1 for indent, _, last in lines}
    assert all(depths[last] == len(stack) for stack, first, last in segments if last > first)

    stacks = {stack[stack.index("main") :] for stack, _, _ in segments if "main" in stack}
    assert max(stack.count("descend") for stack in stacks) == 30
    assert ("main", "attempt", "leaf") in stacks
    assert ("main", "halves", "second_half", "leaf") in stacks
    assert ("main", "request", "usleep") in stacks
    assert any(stack[1:2] == ("raise",) and stack[-2:] == ("on_signal", "leaf") for stack in stacks)
    assert not any("coroutine" in stack for stack in stacks)
    assert max(len(stack) for stack in stacks if "is_odd" in stack) == 10


def check_outline(bundle):
    (hit,) = ask(bundle, "search -n rehash -j")[0]
    (slow,), (main,) = ask(bundle, "dump profile -n request -c 1 -j", "search -n main -j")
    one, flat, top, own, chosen = ask(
        bundle,
        f"dump function-calls -i {slow['id'] + 1}",
        f"dump function-calls -i {hit['id'] + 100} -d 0",
        f"dump function-calls -i {main['id']} -d 1",
        f"dump function-calls -m {bundle.stem}",
        f"dump function-calls -i {slow['id']} -d 1 -J",
    )
    assert re.findall(r"^( *[a-z]+)  ", one, re.MULTILINE) == [
        "request",
        "  leaf",
        "  insert",
        "    rehash",
    ], one
    assert f" {slow['instructions']} instructions  [{slow['id']}, {slow['lastId']}]\n" in one
    assert re.fullmatch(rf"thread.*\nrehash +\d+ instructions  \[{hit['id']}, \d+\]\n", flat), flat
    assert re.search(rf"\n  request x50 .* costliest \[{slow['id']}, {slow['lastId']}\]\n", top), (
        top
    )
    assert "\n   " not in top
    assert re.search(r"\n( +)qsort .* in libc.so.6\n\1  compare x\d", own), own
    assert re.search(r"on_signal .*\[signal\]", own) and re.search(r"give_up .*\[unwound\]", own)
    assert "_dl_" not in own and "__libc_start_main" in own

    assert [call["instructions"] for call in chosen] == [slow["instructions"]]
    stacks = collections.Counter(stack for stack, _, _ in flatten(chosen))
    assert stacks == {("request",): 3, ("request", "leaf"): 1, ("request", "insert"): 1}


def check_pages(bundle):
    page, second, whole, _, again = ask(
        bundle,
        "dump function-calls",
        "dump function-calls --continue",
        "dump function-calls -a",
        f"dump function-calls -F '{SCRATCH}/calls'",
        f"dump function-calls -F '{SCRATCH}/calls' --continue",
    )
    assert page.count("`") == 500 and "-a or -F <file> gives everything" in page
    shown = re.findall(r".*`.*", page + second)
    assert shown == re.findall(r".*`.*", whole)[:1000]
    assert again == "no more data\n" and (SCRATCH / "calls").read_text() == whole


def check_depth(program):
    depth = 100000
    bundle = record(program, arguments=[str(depth)])
    commands = ["dump function-calls -F", "dump function-calls -d 9999999 -F", "export folded -f"]
    commands += ["dump function-calls --pretty-json -F", "export ctf -f"]
    ask(bundle, *(f"{command} '{SCRATCH}/deep{n}'" for n, command in enumerate(commands)))
    outputs = [(SCRATCH / f"deep{n}").read_text() for n in range(len(commands))]
    assert all(len(output) < 300 * depth for output in outputs)
    assert f"[depth {depth}] " in outputs[0] and f"[depth {depth}] descend" in outputs[1]
    assert ";descend;[deeper calls];descend " in outputs[2]
    assert outputs[3].count('"descend"') == outputs[4].count('"descend"') == depth


optimised = build("shapes.c", "-O2")
recorded = record(optimised)
check_segments(recorded)
check_outline(recorded)
check_pages(recorded)
check_depth(optimised)
