"""Compares what LLDB's own commands do in a replay with what is known to be right."""

import itertools
import random
import subprocess

import lldb
from recorded_programs import PROGRAMS, Session

MOST_INSTRUCTIONS = "3000000"
MOST_STEPS = 50


def build(session, source, line):
    compiler, *flags = line.split()
    if compiler != "rustc":
        return session.compile(compiler, source, *flags)
    program = session.scratch / ("rust" + "".join(flags))
    subprocess.run([compiler, "-g", *flags, PROGRAMS / source, "-o", program], check=True)
    return program


def selected_thread(session):
    return session.debugger.GetSelectedTarget().GetProcess().GetSelectedThread()


def proven_addresses(frames):
    """Of the real stack's frames, up to the first that the trace does not prove."""
    addresses = []
    for frame in frames:
        if frame["kind"] in ("tail call", "inlined") or frame.get("inlined"):
            continue
        is_doubted = frame.get("presumed") or frame.get("followsUnknownFrames")
        if addresses and (is_doubted or "loadAddress" not in frame):
            break
        addresses.append(int(frame["loadAddress"], 16))
    return addresses


def real_addresses(frames):
    """Inlined calls share the frame address of the function that holds them."""
    return [next(same).GetPC() for _, same in itertools.groupby(frames, lldb.SBFrame.GetCFA)]


def check_stacks(session):
    count, source, *builds = session.arguments
    for line in builds:
        session.load(session.record(build(session, source, line), "-n", MOST_INSTRUCTIONS)[0])
        items = session.json("dump info")["threadStats"]["traceItemsCount"]
        first = session.json("search -n main --forwards -c 1")[0]["id"]
        generator = random.Random(line)
        for _ in range(int(count)):
            # One in four may lie in the dynamic loader, before main().
            item = generator.randrange(first if generator.randrange(4) else 0, int(items))
            session.run(f"thread trace goto {item}")
            expected = proven_addresses(session.json("backtrace --all"))
            shown = real_addresses(selected_thread(session).frames)
            # A caller goes on just after the instruction that the backtrace names.
            assert len(shown) == len(expected) and shown[0] == expected[0], (line, item)
            assert all(0 <= a - b <= 15 for a, b in zip(shown, expected, strict=True)), (line, item)


def take_steps(session, seed):
    """Where LLDB's own steps stop on their way through main(), as addresses in files."""
    generator, stops = random.Random(seed), []
    session.debugger.GetSelectedTarget().DeleteAllBreakpoints()
    command = "finish"
    while len(stops) < MOST_STEPS:
        session.run(command)
        frame = selected_thread(session).GetFrameAtIndex(0)
        if not frame.GetLineEntry().IsValid():
            break
        stops.append((command, frame.GetPCAddress().GetFileAddress(), frame.GetFunctionName()))
        is_in_main = frame.GetFunctionName() == "main"
        command = generator.choice(
            ["step"] * 5 + ["next"] * 3 + ["nexti" if is_in_main else "finish"]
        )
    return stops


def check_steps(session):
    source, *builds = session.arguments
    for line in builds:
        program = build(session, source, line)
        bundle = session.record(program)[0]
        for seed in range(2):
            session.run(f"target create {program}")
            session.run(f"breakpoint set --name begin --shlib {program.name}")
            session.run("process launch --no-stdio")
            live = take_steps(session, seed)
            # Even with no plug-in, LLDB 22 may crash if a live process's target is deleted.
            session.run("process kill")
            session.load(bundle)
            session.run(f"breakpoint set --name begin --shlib {program.name}")
            session.run("thread trace goto start")
            session.run("continue")
            replayed = take_steps(session, seed)
            session.run("target delete")
            assert len(live) > 10 and live == replayed, (line, live, replayed)


@lldb.command("check-replayed-stacks")
def stacks_command(debugger, line, _context, result, _globals):
    Session.check(check_stacks, debugger, line, result)


@lldb.command("check-replayed-steps")
def steps_command(debugger, line, _context, result, _globals):
    Session.check(check_steps, debugger, line, result)
