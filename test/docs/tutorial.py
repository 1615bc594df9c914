"""Types a page's commands into LLDB, with the ids of this run in place of the page's."""

import os
import re
import subprocess

import lldb

# What differs between machines: times, addresses, the C library's choice of function, and the
# numbers of four digits or more that are ids, tids or counts. So do the costs in a tree of calls.
VARYING = r"~[\d.]+ [num]?s|[\d.]+ \.\. [\d.]+|0x\w+|__strlen\w+|(?<![#:\d])\d{4,}"
COSTS = r"|(?<![#:\d])\d+"


def pattern_for(line, varying):
    parts = [re.sub(r"(\\ )+", r"\\s+", re.escape(p)) for p in re.split(varying, line.strip())]
    return r"(\S.*?)".join(parts) + r"(?!\w)"


def check_output(command, shown, output, ids):
    varying = VARYING if "dump lines" in command else VARYING + COSTS
    for line in shown:
        found = re.search(pattern_for(line, varying), output)
        assert found, f"`{command}` did not print\n{line}\nbut\n{output}"
        ids.update(zip(re.findall(varying, line), found.groups(), strict=True))
        output = output[found.end() :]


def run_section(text):
    debugger = lldb.SBDebugger.Create()
    debugger.SetAsync(False)
    debugger.SetUseColor(False)
    debugger.HandleCommand(f"plugin load '{os.environ['PLUGIN']}'")
    typed = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    steps = re.findall(r"^(\$|\(lldb\)) (.*)\n((?:(?![$(]).*\n)*)", typed, re.MULTILINE)
    ids = {}
    for prompt, command, shown in steps:
        if prompt == "$":
            subprocess.run(command, shell=True, check=True)
            continue
        command = re.sub(r"(?:(?<=-i )|(?<=goto ))\d+|0x\w+", lambda found: ids[found[0]], command)
        result = lldb.SBCommandReturnObject()
        debugger.GetCommandInterpreter().HandleCommand(command, result)
        assert result.Succeeded(), f"{command}: {result.GetError()}"
        check_output(command, shown.splitlines(), result.GetOutput(), ids)
    debugger.HandleCommand("process kill")
    lldb.SBDebugger.Destroy(debugger)
    return sum(prompt != "$" for prompt, _, _ in steps)


def __lldb_init_module(_debugger, _):
    with open(os.environ["PAGE"]) as page:
        sections = page.read().split("\n## ")[1:]
    print(sum(map(run_section, sections)), "commands agree", flush=True)
