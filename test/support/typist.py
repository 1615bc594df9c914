"""Runs the lines of the file `typed`, for tests of Enter: LLDB passes over empty lines that do not
come from a terminal."""

from pathlib import Path

import lldb


def __lldb_init_module(debugger, _):
    for line in Path("typed").read_text().splitlines():
        result = lldb.SBCommandReturnObject()
        debugger.GetCommandInterpreter().HandleCommand(line, result, True)
        print(f"(lldb) {line}\n{result.GetOutput()}{result.GetError()}")
