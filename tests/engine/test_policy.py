from pathlib import Path

import pytest

from runs.specs.policy import Policy, Setup, differences

MANUAL = (Path(__file__).parents[2] / "docs" / "policy.md").read_text()


@pytest.mark.parametrize("schema", [Setup, Policy])
def test_the_manual_gives_every_key_with_its_help_text(schema):
    missing = [
        name
        for name, field in schema.model_fields.items()
        if f"`{name}`" not in MANUAL or field.description not in MANUAL
    ]
    assert missing == []


@pytest.mark.parametrize(
    ("key", "strict", "lax"),
    [
        ("token_cap", 1000, 2000),
        ("cost_cap", "5", None),
        ("min_score", 10, 8),
        ("auditors", ["a", "b"], ["a"]),
        ("known_failures", [], ["test_a.py"]),
        ("protected_paths", ["src/"], []),
        ("merge", "approval", "auto"),
        ("merge", "never", "approval"),
        ("self_approval", False, True),
        ("approvers", ["ann"], []),
        ("approvals_required", 2, 1),
        ("retention_days", None, 30),
    ],
)
def test_loosening_a_key_weakens_the_policy_and_tightening_it_does_not(key, strict, lax):
    strict, lax = Policy.parse({key: strict}), Policy.parse({key: lax})
    assert [change.weakens for change in differences(strict, lax)] == [True]
    assert [change.weakens for change in differences(lax, strict)] == [False]


def test_a_negated_pattern_takes_protection_away():
    [change] = differences(Policy(protected_paths=["src/"]), Policy(protected_paths=["src/", "!src/pay.py"]))
    assert change.weakens
