"""What the checks that run inside LLDB share."""

import json
import shlex
import subprocess
import traceback

import lldb


class Session:
    def __init__(self, debugger, arguments=()):
        self.debugger, self.arguments = debugger, arguments
        debugger.SetAsync(False)
        # The C library's debug information would only slow these down.
        self.run("settings set symbols.enable-external-lookup false")

    def run(self, command):
        result = lldb.SBCommandReturnObject()
        self.debugger.GetCommandInterpreter().HandleCommand(command, result)
        assert result.Succeeded(), f"{command}: {result.GetError()}"
        self.warnings = result.GetError()
        return result.GetOutput()

    def json(self, command):
        return json.loads(self.run(f"thread trace {command} --json"))

    @property
    def process(self):
        return self.debugger.GetSelectedTarget().GetProcess()

    @classmethod
    def check(cls, check, debugger, line, result):
        """The body of an LLDB command, which gives `check` a session with the command's words."""
        try:
            check(cls(debugger, shlex.split(line)))
        except (AssertionError, subprocess.CalledProcessError):
            result.SetError(traceback.format_exc())
        else:
            result.AppendMessage("all agree")
