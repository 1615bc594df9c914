"""A search keeps as many hits as the compiler finds the condition true at."""

import subprocess

import lldb
from lldb_session import Session


def check(session):
    for program in session.arguments:
        expected = subprocess.run([program], check=True, capture_output=True, text=True).stdout
        session.run(f"target create '{program}'")
        session.run("process trace launch -o /dev/null")
        assert len(expected.splitlines()) == 32
        for line in expected.splitlines():
            count, condition = line.split(" ", 1)
            quoted = condition.replace('"', '\\"')
            hits = session.json(f'search --all --name probe --condition "{quoted}"')
            if "optimised" in program and "pair" in condition and session.warnings:
                # GCC does not say where that parameter is.
                assert not hits and "could not be tested at 200 hits" in session.warnings
                continue
            assert (len(hits), session.warnings) == (int(count), ""), (
                program,
                line,
                len(hits),
                session.warnings,
            )


@lldb.command("check")
def command(debugger, line, _context, result, _globals):
    Session.check(check, debugger, line, result)
