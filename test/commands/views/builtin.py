"""Where the tree of LLDB's own plug-in is true, ours has the same bytes."""

import json
import re
import subprocess

from driver import LLDB, SCRATCH, build, record, type_in


def without_new_keys(text):
    text = re.sub(r'\s*"(function|module|entry)": ?"[^"]*",', "", text)
    return json.dumps(json.loads(text)) + text


def compare(bundle):
    forms = {"": str, "-j": without_new_keys, "-J": without_new_keys}
    lines = [f"trace load '{bundle}/trace.json'"]
    lines += [f"thread trace dump function-calls {form} -F 'calls{form}'" for form in forms]
    bare = LLDB[: LLDB.index("-O")]
    words = [word for line in lines for word in ("-o", line)]
    subprocess.run([*bare, "-b", *words], cwd=SCRATCH, check=True, stdout=subprocess.DEVNULL)
    theirs = [(SCRATCH / f"calls{form}").read_text() for form in forms]
    type_in(lines, folder=SCRATCH)
    for (form, normal), expected in zip(forms.items(), theirs, strict=True):
        assert normal((SCRATCH / f"calls{form}").read_text()) == normal(expected), (bundle, form)
    return theirs[0]


for flags in [], ["-Wl,--strip-debug"]:
    program = build("plain.c", "-O0", "-nostdlib", "-static", *flags)
    assert compare(record(program)).count("`leaf ") == 900
    # A ring that has wrapped begins in mid-stack.
    compare(record(program, "-s", "4096", "-p", "0"))
