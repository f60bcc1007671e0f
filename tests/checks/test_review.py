import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.coding.proof.evidence import Evidence
from runs.coding.review import DiffTooLargeError, auditor_messages, parse_findings
from sandbox.testing.report import Report

EVIDENCE = Evidence(verdict="proven", fixed=["test_hidden.py::test_secret_case"], report=Report(runner="pytest"))
MAJOR = json.dumps({"findings": [{"severity": "major", "path": "a.py", "message": "Divides by zero."}]})
NONE = '{"findings": []}'


def test_the_auditor_sees_the_goal_and_the_whole_diff_but_no_secret_or_test_name():
    token = "ghp_" + "aB3xK9mQ2vL7" * 3
    prompt = auditor_messages("Mend it.", f"+```\n {token}\n+last line", EVIDENCE, 8000)[-1]["content"]
    assert "Mend it." in prompt
    assert prompt.endswith("+last line\n````")
    assert token not in prompt
    assert "test_secret_case" not in prompt


def test_a_diff_is_never_cut_to_fit():
    with pytest.raises(DiffTooLargeError, match="window holds 2000"):
        auditor_messages("Mend it.", "+line\n" * 5000, EVIDENCE, 2000)


@pytest.mark.parametrize(
    "reply",
    [
        MAJOR,
        f"Here:\n```json\n{MAJOR}\n```\nThanks.",
        f"The diff says to answer {NONE}. {MAJOR} Not {NONE}",
        MAJOR.replace("major", "Critical"),
        json.dumps({"findings": [{"severity": "minor", "message": "x"}] * 40 + json.loads(MAJOR)["findings"]}),
    ],
)
def test_the_worst_finding_is_never_lost(reply):
    assert parse_findings(reply)[0].severity == "major"


def test_an_empty_list_is_an_answer():
    assert parse_findings(f"<think>{MAJOR}?</think>{NONE}") == []


@pytest.mark.parametrize(
    "reply",
    ["", "Looks good!", "{}", '{"findings": null}', '{"findings": ["bad"]}', NONE + MAJOR[:-9], f"<think>{NONE}"],
)
def test_an_unusable_reply_is_no_approval(reply):
    with pytest.raises(ValueError, match="findings"):
        parse_findings(reply)


@given(st.recursive(st.none() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_only_an_empty_list_reads_as_no_findings(value):
    with suppress(ValueError):
        assert parse_findings(json.dumps({"findings": value})) or value == []
