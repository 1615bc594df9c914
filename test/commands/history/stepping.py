"""Compares steps through a trace with LLDB's own steps through the live program."""

import itertools
import random
import re

import lldb
from recorded_programs import Session

MOST_STEPS = 60
MIXED = ["step-in"] * 6 + ["step-over"] * 3 + ["step-out"]
MIXES = [["step-in"], ["step-over"], MIXED]


def step_live(session, program, kinds, seed):
    """The commands that lead from begin() through main(), each with the line where it stopped."""
    session.run("platform select host")
    target = session.debugger.CreateTarget(str(program))
    session.debugger.SetSelectedTarget(target)
    target.BreakpointCreateByName("begin", program.name)
    launch = target.GetLaunchInfo()
    launch.AddSuppressFileAction(1, False, True)
    process = target.Launch(launch, lldb.SBError())
    assert process.GetState() == lldb.eStateStopped, "the program did not start"
    target.DeleteAllBreakpoints()
    thread, generator, steps = process.GetSelectedThread(), random.Random(seed), []
    while len(steps) < MOST_STEPS:
        kind = generator.choice(kinds) if steps else "step-out"
        if kind == "step-out" and thread.GetFrameAtIndex(0).GetFunctionName() == "main":
            continue
        session.run(f"thread {kind}")
        line = thread.GetFrameAtIndex(0).GetLineEntry()
        if not line.IsValid():
            break
        steps.append((kind, f"{line.GetFileSpec().GetFilename()}:{line.GetLine()}"))
    process.Kill()
    return steps


def go_to_beginning(session, program):
    session.run("thread trace goto start")
    session.run(f"breakpoint set --name begin --shlib {program.name}")
    session.run("thread trace continue")
    session.run("breakpoint delete --force")


def line_of(frame):
    found = re.search(r" at (\S+?:\d+)", frame)
    return found[1] if found else None


def replay(session, steps):
    for index, (kind, line) in enumerate(steps):
        frame = session.move(kind)[2]
        assert line_of(frame) == line, (frame, index, steps[: index + 1][-5:])


def retrace(session, kind, steps):
    """The same lines come in the opposite order, each perhaps in more or fewer steps."""
    lines = [line for line, _ in itertools.groupby(line for _, line in reversed(steps))]
    for present, expected in itertools.pairwise(lines):
        while (line := line_of(session.move(f"{kind} --reverse")[2])) == present:
            pass
        assert line == expected, (kind, present, line, expected)


def check(session):
    source, *builds = session.arguments
    for build in builds:
        compiler, *flags = build.split()
        program = session.compile(compiler, source, *flags)
        runs = [
            (kinds, step_live(session, program, kinds, seed)) for seed, kinds in enumerate(MIXES)
        ]
        session.load(session.record(program)[0])
        for kinds, steps in runs:
            assert len(steps) > 3, steps
            go_to_beginning(session, program)
            replay(session, steps)
            if len(kinds) == 1:
                retrace(session, kinds[0], steps[1:])


@lldb.command("check-steps")
def command(debugger, line, _context, result, _globals):
    Session.check(check, debugger, line, result)
