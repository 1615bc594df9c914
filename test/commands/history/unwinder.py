"""Compares backtraces with the stacks that a real unwinder printed in the traced program."""

import random
import re
from typing import NamedTuple

import lldb
from recorded_programs import Session

LONGEST_CALL = 7


class Truth(NamedTuple):
    address: int  # where the frame goes on
    was_interrupted: bool


def read_marks(output):
    """The address of mark(), and the callers at each call of it."""
    lines = [line.split() for line in output.splitlines()]
    stacks = []
    for _label, _mark, _own, *words in lines:
        stack = []
        for word in words:
            if word.startswith("!"):
                stack.pop()  # the code that returns from the signal
            stack.append(Truth(int(word.lstrip("!"), 16), word.startswith("!")))
        stacks.append(stack)
    return lines[0][1], stacks


def real_callers(frames):
    """Those of mark(), each with whether the frames that it led to hold a signal handler."""
    callers, in_handler = [], False
    for frame in frames[1:]:
        if frame["kind"] in ("call", "signal"):
            callers.append(frame | {"interrupted": in_handler})
            in_handler = False
        in_handler |= "signal" in frame
    return callers


def agrees(frame, truth):
    distance = truth.address - int(frame["loadAddress"], 16)
    return distance == 0 if truth.was_interrupted else 0 <= distance <= LONGEST_CALL


def proven(callers):
    """The frames up to the first that the backtrace does not vouch for."""
    for index, frame in enumerate(callers):
        if "presumed" in frame or "followsUnknownFrames" in frame:
            return callers[:index]
    return callers


def has_coroutines(bundle):
    return "contexts" in bundle.name or "fibers" in bundle.name


def backtraces(session, mark):
    hits = session.json(f"search --address {mark} --forwards --all")
    return [session.json(f"backtrace --id {hit['id']} --all") for hit in hits]


def check_whole(session, bundle, mark, stacks):
    session.load(bundle)
    found = backtraces(session, mark)
    assert len(found) == len(stacks), (len(found), len(stacks))
    for frames, stack in zip(found, stacks, strict=True):
        callers = real_callers(frames)
        detail = bundle, [hex(truth.address) for truth in stack], frames
        assert proven(callers) == callers and "callersUnknown" not in frames[-1], detail
        # makecontext() fakes a caller for a coroutine, which no instruction ever made.
        assert len(stack) - len(callers) in ((0, 1) if has_coroutines(bundle) else (0,)), detail
        assert all(map(agrees, callers, stack)), detail
        interrupted = [truth.was_interrupted for truth in stack[: len(callers)]]
        assert [frame["interrupted"] for frame in callers] == interrupted, detail


def check_parts(session, bundle, mark, stacks, seed):
    """With gaps and a late start, what is given as a fact is one of the stacks, in their order.

    Gives the most callers that any backtrace vouched for.
    """
    trace = max(bundle.rglob("*.intelpt_trace"), key=lambda path: path.stat().st_size)
    packets = bytearray(trace.read_bytes())
    generator = random.Random(seed)
    sync_points = [found.start() for found in re.finditer(rb"(\x02\x82){8}", packets)]
    lost = generator.sample(sync_points[-40:-1], 5)
    for offset in lost:
        packets[offset + 16 : offset + 18] = b"\x02\xff"
    trace.write_bytes(packets[min(lost) :])
    session.load(bundle)
    found = [proven(real_callers(frames)) for frames in backtraces(session, mark)]
    remaining = iter(stacks)
    for callers in found:
        assert any(all(map(agrees, callers, stack)) for stack in remaining), (bundle, callers)
    return max(map(len, found), default=0)


def check(session):
    source, *builds = session.arguments
    most_callers = 0
    for seed, build in enumerate(builds):
        compiler, *flags = build.split()
        program = session.compile(compiler, source, *flags)
        bundle, output = session.record(program, "-p", "0")
        mark, stacks = read_marks(output)
        check_whole(session, bundle, mark, stacks)
        most_callers = max(most_callers, check_parts(session, bundle, mark, stacks, seed))
    # The damage may leave one trace with nothing certain, but not all of them.
    assert most_callers > 1


@lldb.command("check-stacks")
def command(debugger, line, _context, result, _globals):
    Session.check(check, debugger, line, result)
