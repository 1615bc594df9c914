"""Line counts against gcov's, and one call's path."""

import json
import random
import re
import subprocess

from driver import PROGRAMS, SCRATCH, ask, build, record, type_in


def gcov_counts(source):
    program = build(source, "-O0", "--coverage")
    for old in SCRATCH.glob("*.gcda"):
        old.unlink()
    subprocess.run([program], check=True, stdout=subprocess.DEVNULL)
    report = subprocess.check_output(["gcov", "-j", "-t", *SCRATCH.glob("*.gcda")], cwd=SCRATCH)
    (file,) = (f for f in json.loads(report)["files"] if f["file"] == str(PROGRAMS / source))
    counts = {line["line_number"]: line["count"] for line in file["lines"]}
    return counts, [function["name"] for function in file["functions"]]


def compare(source, builds):
    """Each build is its flags, and the share of gcov's lines that must have a count."""
    truth, functions = gcov_counts(source)
    for flags, share in builds.items():
        bundle = record(build(source, *flags.split()))
        listings = ask(bundle, *(f"dump lines -n {name} -j" for name in functions))
        ours = {line["line"]: line["count"] for listing in listings for line in listing}
        counted = [line for line in truth if ours.get(line) is not None]
        wrong = {line: (ours[line], truth[line]) for line in counted if ours[line] != truth[line]}
        assert not wrong, (source, flags, wrong)
        assert len(counted) >= share * len(truth), (source, flags, len(counted), len(truth))


def random_block(chance, depth):
    for _ in range(chance.randint(1, 3)):
        count = f"n{chance.randrange(10**6)}"
        test = chance.choice(["x & 2", "y > 20", "use(x) % 3 == 0"])
        forms = [
            [f"if ({test}) {{", None, "}"],
            [f"if ({test}) {{", None, "} else {", None, "}"],
            [f"if ({test})", "    return x;"],
            [f"for (int {count} = 0; {count} < (x & 3); {count}++) {{", None, "}"],
            [f"for (int {count} = 0; {count} < 3; {count}++) y += use(y);"],
            [f"int {count} = y & 3;", f"while ({count}-- > 0) {{", None, "}"],
            [f"int {count} = y & 3;", "do {", None, f"}} while ({count}-- > 0);"],
        ]
        plain = [["x = use(x + y);"], ["y += x & 7;"]]
        for line in chance.choice(plain if depth > 2 else forms + plain * 2):
            yield from [line] if line else (f"    {s}" for s in random_block(chance, depth + 1))
    # gcov counts an `if` twice when the jump out of its block has no line of its own.
    yield "use(y);"


def random_program(seed):
    chance = random.Random(seed)
    lines = ["int use(int x) { return (x * 7 + 3) & 63; }"]
    for number in range(12):
        lines += [f"int f{number}(int x, int y) {{", *random_block(chance, 0), "return y;", "}"]
    lines += ["int main(void) {", "for (int i = 0; i < 30; i++) {"]
    lines += [*(f"f{number}(i, i * 5 % 41);" for number in range(12)), "}", "return 0;", "}"]
    source = SCRATCH / f"random{seed}.c"
    source.write_text("\n".join(lines) + "\n")
    return source


def check_listing_and_path():
    text = (PROGRAMS / "lines.c").read_text().splitlines()
    first = next(n for n, line in enumerate(text, 1) if "int shipping(" in line)
    inlined = next(n for n, line in enumerate(text, 1) if "int round_up(" in line)
    bundle = record(build("lines.c", "-O2"))
    listing, rows, (costliest,) = ask(
        bundle,
        "dump lines -n shipping",
        "dump lines -n shipping -j",
        "dump profile -n shipping -c 1 -j",
    )
    assert re.search(r" 120 +\d+ +if \(o->weight > limit\) +to \d+: 15, to \d+: 105\n", listing)
    assert re.search(r" 0 +\d+ +fee \+= padding\(o\);\n", listing), listing
    assert re.search(r" - +\d+ +/\* a line with no code \*/\n", listing), listing
    assert [row["count"] for row in rows[:3]] == [120, 120, None]

    inside = costliest["id"] + 1
    path, steps = ask(bundle, f"dump lines -i {inside}", f"dump lines -i {inside} -j")
    before = " ".join(str(first + n) for n in (0, 1, 3, 4))
    after = " ".join(str(first + n) for n in (7, 9, 11))
    assert path == (
        f"shipping, call #106 [{costliest['id']}, {costliest['lastId']}]: {before} (freight) "
        f"{after} (inlined round_up: {inlined} {inlined + 1}) {first + 12}\n"
    ), path
    assert [step.get("callee") for step in steps if "line" not in step] == ["freight"]
    assert [step["id"] for step in steps] == sorted(step["id"] for step in steps)


def check_moved_source():
    bundle = record(build("lines.c", "-O0", f"-fdebug-prefix-map={PROGRAMS}=/elsewhere"))
    show = "thread trace dump lines -n freight"
    _, without, _, _, mapped = type_in(
        [
            f"trace load '{bundle}'",
            show,
            f"trace load '{bundle}'",
            f"settings set target.source-map /elsewhere '{PROGRAMS}'",
            show,
        ]
    )
    assert re.search(r"\n +56 +\d+\n", without) and "sink++" not in without, without
    assert re.search(r"\n +56 +\d+ +sink\+\+;\n", mapped), mapped


compare("lines.c", {"-O0": 0.9, "-O2": 0.8, "-O2 -gdwarf-4 -gz": 0.8})
for each in range(2):
    compare(random_program(each), {"-O0": 1})
check_listing_and_path()
check_moved_source()
