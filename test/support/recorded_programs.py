"""For checks inside LLDB that build, record and load the programs of commands/history."""

import re
import subprocess
from pathlib import Path

import lldb_session

PROGRAMS = Path(__file__).parent.parent / "commands/history/programs"


class Session(lldb_session.Session):
    def __init__(self, debugger, arguments):
        """The first two arguments are the build folder and a scratch folder."""
        super().__init__(debugger, arguments[2:])
        self.build, self.scratch = map(Path, arguments[:2])
        self.scratch.mkdir(parents=True, exist_ok=True)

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
