"""Stops running programs at random moments, and compares backtraces with LLDB's own."""

import random
import subprocess
import threading

import lldb
from recorded_programs import PROGRAMS, Session

STOPS = 8
LONGEST_CALL = 8
PYTHON_JOB = """
import json, os, re
os.getppid()
while True:
    rows = [{"a": str(j), "b": re.sub("1+", "x", str(j))} for j in range(300)]
    sorted(json.loads(json.dumps(rows)), key=lambda row: row["b"])
"""


def command_for(session, language):
    """Each of these calls getppid() once it has started, and then works for ever."""
    if language == "python":
        return ["/usr/bin/python3", "-I", "-S", "-c", PYTHON_JOB]
    program = session.scratch / language
    build = {
        "c": ["gcc", "-g", "-O2", PROGRAMS / "busy.c"],
        "c++": ["g++", "-g", "-O2", PROGRAMS / "busy.cpp"],
        "rust": ["rustc", "-g", "-O", PROGRAMS / "busy.rs"],
    }[language]
    subprocess.run([*build, "-o", program], check=True)
    return [str(program)]


def run_for(process, seconds):
    """An interrupt that comes before the process runs is lost, so they are sent until one works."""
    stopped = threading.Event()

    def interrupt():
        while not stopped.wait(seconds):
            process.SendAsyncInterrupt()

    interrupter = threading.Thread(target=interrupt)
    interrupter.start()
    process.Continue()
    stopped.set()
    interrupter.join()
    assert process.GetState() == lldb.eStateStopped


def real_addresses(thread):
    """Of a real frame and the calls inlined into it, only the innermost has the true address."""
    frames = [frame for frame in thread if not frame.IsArtificial()]
    return [
        frame.GetPC()
        for callee, frame in zip([None, *frames], frames, strict=False)
        if callee is None or callee.GetCFA() != frame.GetCFA()
    ]


def compare(session, thread):
    """After one more instruction, the newest item is the one at which LLDB's stack was taken."""
    real = real_addresses(thread)
    thread.StepInstruction(False)
    frames = session.json("backtrace --all")
    detail = (
        list(map(hex, real)),
        [frame.get("loadAddress") for frame in frames],
        session.run("thread trace backtrace --all"),
    )
    assert not any("presumed" in frame or "callersUnknown" in frame for frame in frames), detail
    calls = [frame for frame in frames if frame["kind"] == "call"]
    assert len(calls) == len(real), detail
    for frame, address in zip(calls, real, strict=True):
        assert 0 <= address - int(frame["loadAddress"], 16) <= LONGEST_CALL, detail
    return calls


def check_program(session, command, ring, generator):
    """Gives the entered ids that the outermost frame had."""
    program, *arguments = command
    session.run(f"target create '{program}'")
    target = session.debugger.GetSelectedTarget()
    target.SetLaunchInfo(lldb.SBLaunchInfo(arguments))
    session.run("breakpoint set --one-shot true --name getppid")
    session.run(f"process trace launch -s {ring}")
    process = target.GetProcess()
    outermost_entries = set()
    for _ in range(STOPS):
        run_for(process, generator.uniform(0.002, 0.02))
        if generator.random() < 0.5:
            session.run("expression --language c -- (int)getppid()")
        outermost_entries.add(compare(session, process.GetSelectedThread())[-1]["enteredId"])
    process.Kill()
    return outermost_entries


def check(session):
    session.run("settings set plugin.trace.intel-pt.recorder emulator")
    (language,) = session.arguments
    command, generator = command_for(session, language), random.Random(language)
    assert None not in check_program(session, command, "256MiB", generator)
    # The ring wraps, so the outer frames come from the real stack.
    assert None in check_program(session, command, "64KiB", generator)


@lldb.command("check-random-stops")
def command(debugger, line, _context, result, _globals):
    Session.check(check, debugger, line, result)
