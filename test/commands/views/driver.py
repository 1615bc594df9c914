"""What the checks in this folder share. Each is run as `check.py SCRATCH RECORDER LLDB...`."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
SCRATCH, RECORDER, LLDB = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
shutil.rmtree(SCRATCH, ignore_errors=True)
SCRATCH.mkdir(parents=True)


def build(source, *flags, compiler="gcc"):
    program = SCRATCH / re.sub(r"\W", "", "".join([Path(source).name, *flags]))
    subprocess.run([compiler, "-g", *flags, PROGRAMS / source, "-o", program], check=True)
    return program


def record(program, *options, arguments=()):
    bundle = program.with_suffix(".bundle")
    command = [RECORDER, *options, bundle, program, *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return bundle


def type_in(lines, folder=None):
    """Gives what LLDB printed for each line, errors included."""
    # The C library's debug information would only slow these down.
    typed = ["settings set symbols.enable-external-lookup false"]
    for line in lines:
        typed += line.split("\n")
        typed.append("settings show prompt")
    output = subprocess.run(
        LLDB,
        input="\n".join(typed) + "\n",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        text=True,
        errors="replace",
        check=True,
    ).stdout
    # LLDB's warning about a language comes from another thread, at any time.
    output = re.sub(r"warning: This version of LLDB has no plugin .*\n", "", output)
    answers = re.split(r"\(lldb\) settings show prompt\n.*\n", output)[:-1]
    assert len(answers) == len(lines), output
    return [re.sub(r"\(lldb\) .*\n", "", answer) for answer in answers]


def ask(bundle, *commands):
    """The output of each `thread trace` command, parsed if it asks for JSON."""
    lines = [f"trace load '{bundle}'", *(f"thread trace {command}" for command in commands)]
    return [
        parse(answer) if re.search(r" -[jJ]\b", command) else answer
        for command, answer in zip(commands, type_in(lines)[1:], strict=True)
    ]


def parse(answer):
    assert answer.startswith("["), answer
    return json.loads(answer)
