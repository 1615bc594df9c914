"""Costs of a program whose calls are known."""

import re

from driver import ask, build, record

bundle = record(build("shapes.c", "-O2"), "-t")
rows, items, text = ask(
    bundle, "dump profile -a -t -j", "dump instructions -f -a -j", "dump profile"
)
by_name = {row["function"]: row for row in rows}
assert sum(row["selfInstructions"] for row in rows) == len(items)
for name, calls in {"descend": 30, "is_even": 501, "leaf": 57, "coroutine": 1, "main": 1}.items():
    assert by_name[name]["calls"] == calls, by_name[name]
    if name in {"descend", "is_even", "leaf"}:
        ran = sum(item["symbol"] == name for item in items)
        assert by_name[name]["selfInstructions"] == ran, (by_name[name], ran)
assert by_name["descend"]["totalInstructions"] == by_name["descend"]["selfInstructions"]
assert by_name["insert"]["totalInstructions"] == sum(
    by_name[name]["selfInstructions"] for name in ("insert", "rehash")
)
assert 2e8 <= by_name["request"]["totalUntracedNs"] <= by_name["request"]["totalTimeNs"]
assert by_name["request"]["selfUntracedNs"] == by_name["rehash"]["totalUntracedNs"] == 0
assert text.count("`") == 20 and f"\n{len(items)} instructions in " in text

costliest, slowest, table, entries, resumed, indirect, by_tail_call, inlined = ask(
    bundle,
    "dump profile -n request -c 3 -j",
    "dump profile -n request -t -c 1 -j",
    "dump profile -n request -c 2",
    "search -n request -f -a -j",
    "dump profile -n coroutine -j",
    "dump profile -n strlen -j",
    "dump profile -n strchr -j",
    "dump profile -n first_half",
)
assert [call["call"] for call in costliest] == [41, 20, 7], costliest
assert all(call["id"] == entries[call["call"] - 1]["id"] for call in costliest)
for call in costliest:
    ran = sum(call["id"] <= item["id"] <= call["lastId"] for item in items)
    assert call["instructions"] == ran
assert costliest[0]["excess"] == ["insert", "rehash"]
assert slowest[0]["call"] == 7 and slowest[0]["excess"][0] == "usleep"
assert slowest[0]["untracedNs"] >= 2e8 and slowest[0]["pauses"] == 1
assert re.search(r"50 calls, median \d+ .*\n.*\n.* insert > rehash\n  #20 .* its own code\n", table)
assert [call["instructions"] for call in resumed] == [by_name["coroutine"]["totalInstructions"]]
assert "error: 'first_half' is inlined everywhere" in inlined
for calls in indirect, by_tail_call:
    assert [call["module"] for call in calls] == ["libc.so.6"], calls
