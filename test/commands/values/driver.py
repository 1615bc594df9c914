"""What the checks in this folder share. They run inside LLDB."""

import json
import shlex
import traceback

import lldb


class Session:
    def __init__(self, debugger, arguments):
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

    def search(self, options):
        return json.loads(self.run(f"thread trace search --all --json {options}"))

    @property
    def process(self):
        return self.debugger.GetSelectedTarget().GetProcess()


def as_command(check):
    def command(debugger, line, result, _):
        try:
            check(Session(debugger, shlex.split(line)))
        except AssertionError:
            result.SetError(traceback.format_exc())
        else:
            result.AppendMessage("all agree")

    return command
