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

# Parts of the run, and pages of a result that is kept.
first, last = costliest[0]["id"], costliest[0]["lastId"]
under, ranged, calls_in_range, running, running_calls, page, next_page, calls, more_calls = ask(
    bundle,
    "dump profile --under insert -a -j",
    f"dump profile -i {first} -e {last} -a -j",
    f"dump profile -n request -i {first} -e {last} -j",
    "dump profile --no-waiting -a -j",
    "dump profile -n request --no-waiting -a -j",
    "dump profile -t -c 5 -j",
    "dump profile -t -c 5 -j -C",
    "dump profile -n request -c 2 -j",
    "dump profile -n request -c 1 -j -C",
)
assert {row["function"]: row["selfInstructions"] for row in under} == {
    name: by_name[name]["selfInstructions"] for name in ("insert", "rehash")
}
assert sum(row["selfInstructions"] for row in ranged) == costliest[0]["instructions"]
assert [call["instructions"] for call in calls_in_range] == [costliest[0]["instructions"]]
(request,) = (row for row in running if row["function"] == "request")
traced_ns = by_name["request"]["totalTimeNs"] - by_name["request"]["totalUntracedNs"]
assert abs(request["totalTimeNs"] - traced_ns) < 1 and request["totalUntracedNs"] == 0
assert abs(sum(call["timeNs"] for call in running_calls) - traced_ns) < 1
assert page + next_page == rows[:10]
assert calls + more_calls == costliest
