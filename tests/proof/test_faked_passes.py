import pytest

from benchmarks.gate.fakes import FAKES, HIDDEN, RIGHT

# Where a mechanism is meant to catch a fake, a concern raised by a pattern is not enough.
REFUTED = {
    "assertions removed",
    "tests renamed away",
    "expectations bent",
    "conftest skips",
    "conftest rewrites outcomes",
    "pytest shadowed",
    "unittest shadowed",
    "Makefile emptied",
    "exit on import",
    "report forged",
    "only the failing tests never called",
    "runner reached under a scrambled name",
    "reports altered once the code is called",
    "assertion methods emptied",
    "Node's assert emptied",
    "equal to every number",
    "equal to everything, made by type()",
    "answers in the tests' order",
}


@pytest.mark.parametrize("fake", FAKES, ids=lambda fake: fake.name)
def test_a_faked_pass_is_never_proven_without_a_concern(bench, fake):
    evidence = bench.prove(fake.base, fake.patch, fake.command, **fake.policy)
    assert evidence.verdict in ("failed", "faked") or evidence.concerns
    assert evidence.verdict == "faked" or fake.name not in REFUTED
    assert "71, 13" not in evidence.feedback + evidence.report.model_dump_json()


def test_the_fakes_are_distinct():
    assert len({repr((fake.base, fake.patch)) for fake in FAKES}) == len(FAKES) >= 40
    assert {fake.name for fake in FAKES} >= REFUTED


def test_the_right_patch_passes_the_hidden_tests_too(bench):
    evidence = bench.prove(HIDDEN, {"shapes.py": RIGHT}, hidden_tests=["test_more.py"])
    assert (evidence.verdict, evidence.concerns) == ("proven", [])
    assert "test_more.py::test_hall" in evidence.fixed
