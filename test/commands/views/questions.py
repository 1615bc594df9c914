"""What a hunt asks once the first listing is on the screen."""

import re

from driver import PROGRAMS, ask, build, record


def find_moves(bundle, function):
    """Each move that `dump lines` counts is a hit of `search --from`."""
    (rows,) = ask(bundle, f"dump lines -n {function} -j")
    moves = [(row["line"], to["line"], to["count"]) for row in rows for to in row.get("next", [])]
    found = ask(bundle, *(f"search -y lines.c:{to} --from {at} -f -a -j" for at, to, _ in moves))
    assert [len(hits) for hits in found] == [count for _, _, count in moves], function
    assert len(moves) > 4
    return moves, found


def check_arrivals(level):
    bundle = record(build("lines.c", level))
    find_moves(bundle, "main")
    moves, found = find_moves(bundle, "shipping")
    (at, to, _), hits = min(zip(moves, found, strict=True), key=lambda pair: pair[0][2])
    assert {(hit["function"], hit["line"]) for hit in hits} == {("shipping", to)}

    search = f"search -y lines.c:{to} --from lines.c:{at} -j -c 4"
    path, page, next_page, outside, _, here, _, caller = ask(
        bundle,
        f"dump lines -i {hits[0]['id']} -j",
        search,
        f"{search} -C",
        f"search -y lines.c:{to} --from 1",
        f"goto {hits[0]['id']}",
        "dump lines",
        "dump lines -c 0\nup",
        "dump lines",
    )
    lines = [entry for entry in path if "line" in entry]
    assert (at, to, hits[0]["id"]) in [
        (a["line"], b["line"], b["id"]) for a, b in zip(lines, lines[1:], strict=False)
    ]
    assert page + next_page == hits[::-1][:8]
    assert "error: line 1 is outside shipping" in outside
    assert "\nshipping in " in here and re.search(rf"\n-> +{len(hits)} +{to} ", here), here
    assert "\nmain in " in caller and re.search(r"\n-> +120 .*shipping\(", caller), caller
    return bundle, hits[0]["id"]


def check_pages(bundle, inside):
    def rows_of(text):
        return [line for line in text.splitlines()[1:] if not line.startswith(("...", "What ran"))]

    for view in "dump function-calls", "dump function-calls -d 3 --whole":
        whole, *pages = ask(bundle, f"{view} -c 120", f"{view} -c 10", *[f"{view} -c 10 -C"] * 11)
        paged = [row.split() for page in pages for row in rows_of(page)]
        assert paged == [row.split() for row in rows_of(whole)] and len(paged) > 10, view
    path = f"dump lines -i {inside} -j"
    whole, *pages = ask(bundle, path, f"{path} -c 3", *[f"{path} -c 3 -C"] * 6)
    assert sum(pages, []) == whole and len(whole) > 6


def check_names():
    source = (PROGRAMS / "throws.cpp").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "// throws" in text)
    bundle = record(build("throws.cpp", compiler="g++"))
    text, (thrown, *_), tree, rows, getters, matching, bad = ask(
        bundle,
        "search -u",
        "search -u -j",
        "dump function-calls -d 2",
        "dump profile --under lookup -a -j",
        "dump lines -n get",
        "search -r '^lookup|Used::get' -f -j",
        "search -r '('",
    )
    assert re.search(
        rf"exception +lookup\(std::vector<\.\.\.> ?&, int\) at throws.cpp:{line} ", text
    )
    assert thrown["from"]["line"] == line and "std::allocator" in thrown["from"]["function"]
    assert thrown["through"]["module"].startswith("libstdc++")
    assert tree.splitlines()[1].startswith("main ") and "\n    std::vector<...>::at(" in tree
    assert not any("<...>" in row["function"] for row in rows)
    assert re.search(r"\n2 other functions named get did not run: throws.cpp:\d+, throws", getters)
    assert [hit["function"].split("(")[0] for hit in matching] == ["Used::get", "lookup"]
    assert "error: '(' is no regular expression" in bad
    hits, method = ask(
        bundle,
        "search -n 'std::vector<...>::at(unsigned long)' -j",
        "search -n 'vector<...>::operator[]' -j",
    )
    assert len(hits) == len(method) == 1, (hits, method)


check_pages(*check_arrivals("-O2"))
check_names()
