"""Line counts, names and searches in what other compilers and options make."""

import os
import re
import subprocess

from driver import PROGRAMS, SCRATCH, ask, build, record


def check_counts(program, source, function):
    lines = (PROGRAMS / source).read_text().splitlines()
    marked = ((number, re.search(r"// (\d+)$", line)) for number, line in enumerate(lines, 1))
    truth = {number: int(count[1]) for number, count in marked if count}
    bundle = record(program)
    (rows,) = ask(bundle, f"dump lines -n {function} all -j")
    counts = {row["line"]: row["count"] for row in rows if row["line"] in truth}
    assert counts == truth, (program, counts, truth)
    return bundle, rows


def check_clang():
    check_counts(build("inlined.c", "-O1", "-gno-statement-frontiers"), "inlined.c", "step")
    _, rows = check_counts(build("inlined.c", "-O0", compiler="clang"), "inlined.c", "step")
    assert not any("estimated" in row for row in rows)
    check_counts(build("inlined.c", "-gline-tables-only", compiler="clang"), "inlined.c", "step")
    (rows,) = ask(record(build("inlined.c", "-O2", compiler="clang")), "dump lines -n step -j")
    assert all(row["estimated"] for row in rows if row["count"] is not None), rows

    for command in (
        ["clang", "-gdwarf-4", "-gsplit-dwarf", "-c", PROGRAMS / "inlined.c", "-o", "packed.o"],
        ["clang", "packed.o", "-o", "packed"],
        ["llvm-dwp", "-e", "packed", "-o", "packed.dwp"],
        ["rm", "packed.dwo"],
    ):
        subprocess.run(command, check=True, cwd=SCRATCH)
    check_counts(SCRATCH / "packed", "inlined.c", "step")


def check_rust():
    os.environ["RUST_BACKTRACE"] = "0"
    bundle, _ = check_counts(build("closures.rs", compiler="rustc"), "closures.rs", "tally")
    profile, tree, unusual = ask(
        bundle, "dump profile -a -j", "dump function-calls -d 1", "search -u -f -c 1 -j"
    )
    names = [row["function"] for row in profile]
    assert "closures::tally::double" in names
    assert not [name for name in names if re.search(r"::h[0-9a-f]{16}|\$LT\$", name)]
    assert re.search(r"\nclosures::main .*\n  closures::tally ", tree), tree
    assert unusual[0]["from"]["source"].endswith("closures.rs"), unusual
    (closure,) = (name for name in names if re.match(r"closures::tally::\{+closure", name))
    hits, matching = ask(bundle, f"search -n '{closure}' -j", "search -r '^closures::tally$' -j")
    assert (len(hits), len(matching)) == (4, 1), (hits, matching)


def check_go():
    os.environ.update(GOCACHE=str(SCRATCH / "cache"), GODEBUG="asyncpreemptoff=1")
    subprocess.run(["go", "build", "-o", SCRATCH / "go", PROGRAMS / "closures.go"], check=True)
    check_counts(SCRATCH / "go", "closures.go", "main.work")


{"clang": check_clang, "rust": check_rust, "go": check_go}[os.environ["CHECKED"]]()
