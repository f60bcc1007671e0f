import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.coding.gate import Rules, decide
from runs.coding.proof.evidence import Evidence
from runs.coding.review import Finding, Opinion
from runs.coding.risk import Risk
from runs.coding.scoring.score import Part, Score
from sandbox.testing.report import Report

MAJOR = Finding(severity="major", path="a.py", message="Divides by zero.")
CONTENT = Opinion(auditor="one", findings=[Finding(severity="minor", message="A long name.")])
DOWN = Opinion(auditor="two", problem="It did not answer.")
NINE = Score(total=9, parts=[Part(name="safety", earned=1, possible=2, reasons=["a.py:1: eval"])])


def evidence(verdict="proven", **fields):
    return Evidence(verdict=verdict, report=Report(runner="pytest"), **fields)


GOOD = {
    "evidence": evidence(),
    "score": Score(total=10, parts=[]),
    "opinions": [CONTENT],
    "risk": Risk(level="low"),
    "rules": Rules(min_auditors=1),
}
CASES = [
    ({}, "accept", ""),
    ({"evidence": evidence("failed", feedback="test_a fails")}, "retry", "test_a fails"),
    ({"evidence": evidence("faked", feedback="It exits early")}, "retry", "It exits early"),
    ({"evidence": evidence("failed"), "risk": Risk(level="high", new_dependencies=["x"])}, "retry", "does not install"),
    ({"score": NINE}, "retry", "a.py:1: eval"),
    ({"score": NINE, "rules": Rules(min_score=9)}, "accept", ""),
    ({"opinions": [CONTENT, Opinion(auditor="two", findings=[MAJOR])]}, "retry", "a.py: Divides by zero."),
    ({"opinions": [CONTENT, DOWN], "rules": Rules(min_auditors=2)}, "ask", "It did not answer."),
    ({"opinions": [CONTENT, CONTENT], "rules": Rules(min_auditors=2)}, "ask", "1 of the 2"),
    ({"opinions": [CONTENT, DOWN]}, "accept", ""),
    ({"evidence": evidence("unproven")}, "ask", "unproven"),
    ({"evidence": evidence("unproven"), "rules": Rules(proof_deferred=True)}, "accept", ""),
    ({"evidence": evidence(weak=True)}, "ask", "exit code"),
    ({"evidence": evidence(weak=True), "rules": Rules(trust_exit_code=True)}, "accept", ""),
    ({"evidence": evidence(concerns=["A test changed."])}, "ask", "A test changed."),
    ({"risk": Risk(level="high", reasons=["CI changed."], needs_person=True)}, "ask", "CI changed."),
]


@pytest.mark.parametrize(("differences", "action", "words"), CASES)
def test_the_decision_and_what_it_says(differences, action, words):
    verdict = decide(**GOOD | differences)
    assert verdict.action == action
    assert words in (verdict.feedback if action == "retry" else "".join(verdict.reasons))


FACTS = st.fixed_dictionaries(
    {
        "evidence": st.builds(evidence, st.sampled_from(["proven", "unproven", "failed", "faked"]), weak=st.booleans()),
        "score": st.sampled_from([GOOD["score"], NINE]),
        "opinions": st.lists(st.sampled_from([CONTENT, DOWN, Opinion(auditor="three", findings=[MAJOR])]), max_size=3),
        "risk": st.builds(Risk, needs_person=st.booleans()),
        "rules": st.builds(Rules, st.sampled_from([0, 10]), st.integers(0, 2), st.booleans(), st.booleans()),
    }
)


@settings(max_examples=400)
@given(FACTS)
def test_nothing_is_accepted_without_evidence_and_all_else_has_a_reason(facts):
    verdict, shown, rules = decide(**facts), facts["evidence"], facts["rules"]
    if verdict.action == "accept":
        assert shown.verdict == "proven" or (shown.verdict == "unproven" and rules.proof_deferred)
        assert rules.trust_exit_code or not shown.weak
        assert facts["score"].total >= rules.min_score
        assert not facts["risk"].needs_person
        assert not any(MAJOR in opinion.findings for opinion in facts["opinions"])
    assert bool(verdict.reasons) == (verdict.action != "accept")
    assert bool(verdict.feedback) == bool(verdict.cause) == (verdict.action == "retry")


@given(FACTS)
def test_neither_an_auditor_that_is_down_nor_their_order_changes_the_action(facts):
    assert decide(**facts | {"opinions": [DOWN, *reversed(facts["opinions"])]}).action == decide(**facts).action
