"""Where the tree of LLDB's own plug-in is true, ours has the same bytes."""

import re
import subprocess

from driver import LLDB, SCRATCH, build, record, type_in


def without_new_keys(text):
    return re.sub(r'\s*"(function|module|entry)": ?"[^"]*",', "", text)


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


# With its first PSB spoilt, the trace begins in mid-stack.
cut = record(build("plain.c", "-O0", "-nostdlib", "-static"), "-p", "0")
(packets,) = cut.glob("threads/*")
packets.write_bytes(packets.read_bytes()[8:])
assert "`_start\n" in compare(cut)
no_lines = record(build("plain.c", "-O0", "-nostdlib", "-static", "-Wl,--strip-debug"))
assert compare(no_lines).count("`leaf to <+") == 750
