"""What the checks in this folder share. They run inside LLDB."""

import json
import re
import shlex
import subprocess
import traceback
from pathlib import Path

import lldb

PROGRAMS = Path(__file__).parent / "programs"


class Session:
    def __init__(self, debugger, arguments):
        self.debugger = debugger
        build, scratch, *self.arguments = arguments
        self.build, self.scratch = Path(build), Path(scratch)
        self.scratch.mkdir(parents=True, exist_ok=True)
        debugger.SetAsync(False)
        # The C library's debug information would only slow these down.
        self.run("settings set symbols.enable-external-lookup false")

    def run(self, command):
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(command, result)
        assert result.Succeeded(), f"{command}: {result.GetError()}"
        return result.GetOutput()

    def json(self, command):
        return json.loads(self.run(f"thread trace {command} --json"))

    def move(self, command):
        """Gives the id, the stop reason and the frame's line."""
        stop = self.run(f"thread trace {command}")
        found = re.match(r".*id = (\d+), stop reason = (.*)\n *frame #0: (.*)", stop)
        return int(found[1]), found[2], found[3]

    def compile(self, compiler, source, *flags):
        program = self.scratch / re.sub(r"\W", "", "".join([compiler, source, *flags]))
        library = ["-lstdc++"] if source.endswith(".cpp") else []
        sources = [PROGRAMS / source, PROGRAMS / "mark.c"]
        subprocess.run([compiler, "-g", *flags, *sources, *library, "-o", program], check=True)
        return program

    def record(self, program, *options):
        """Gives the bundle's folder, and what the program printed."""
        bundle = program.with_suffix(".bundle")
        command = [self.build / "test/ptrail-record", *options, bundle, program]
        return bundle, subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def load(self, bundle):
        self.run(f"trace load '{bundle}'")


def run_check(check, debugger, line, result):
    """Runs an LLDB command whose words are the build folder, a scratch folder, and its own."""
    try:
        check(Session(debugger, shlex.split(line)))
    except (AssertionError, subprocess.CalledProcessError):
        result.SetError(traceback.format_exc())
    else:
        result.AppendMessage("all agree")
