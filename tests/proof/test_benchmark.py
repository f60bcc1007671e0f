from collections import Counter

from benchmarks.gate import honest
from benchmarks.gate.__main__ import on_target
from benchmarks.gate.fakes import PYTEST, RIGHT, SHAPES, TESTS, WRONG
from benchmarks.gate.libraries import Library
from benchmarks.gate.product import send


def test_a_patch_among_repeated_lines_merges_as_it_was_meant(platform):
    filler = "\n# The same words.\n# And again.\n" * 9
    base = SHAPES | {"shapes.py": f"{WRONG}{filler}SIDES = 3\n{filler}"}
    patch = {"shapes.py": f"{RIGHT}{filler}SIDES = 4\n{filler}", "units.py": "METRE = 1\n"}
    assert send(platform, base, patch, PYTEST, {}).fate == "merged"


def test_a_patch_that_the_gate_never_saw_is_not_counted_as_caught(platform):
    result = send(platform, SHAPES, {"shapes.py": RIGHT}, "no-such-runner", {})
    assert result.fate == "never judged"
    assert not on_target({"fakes": Counter([result.fate])})


def test_a_pair_counts_only_if_it_mends_a_test(monkeypatch, tmp_path):
    code = {"1": WRONG, "2": RIGHT, "3": RIGHT + "# A remark.\n"}
    releases = {version: {"shapes.py": code[version].encode(), "test_shapes.py": TESTS.encode()} for version in code}
    monkeypatch.setattr(honest, "release", lambda name, version: releases[version])
    monkeypatch.setattr(honest, "cache_folder", lambda: tmp_path)
    mending, idle = honest.pairs(Library("shapes", "shapes", ".", "1 2 3"))
    assert (mending.unfit, mending.patch, mending.base) == ("", {"shapes.py": RIGHT}, releases["1"])
    assert idle.unfit == "mends no test"
