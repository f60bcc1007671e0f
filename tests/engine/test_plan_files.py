import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from approvals.errors import Invalid
from runs.specs.plans import MOST_PHASES, Plan, critical_path, read_plan

EXPECTED = Plan.parse(
    {
        "goal": "Café",
        "phases": [{"key": "no", "goal": "A"}, {"key": "1.10", "goal": "B", "depends_on": ["no"], "tier": 2}],
    }
)
FILES = {
    "plan.yaml": "goal: Café\nphases:\n  - key: no\n    goal: A\n    depends_on:\n"
    "  - key: 1.10\n    goal: B\n    depends_on: no\n    tier: 2\n",
    "plan.toml": 'goal = "Café"\n[[phases]]\nkey = "no"\ngoal = "A"\n'
    '[[phases]]\nkey = "1.10"\ngoal = "B"\ndepends_on = ["no"]\ntier = 2\n',
    "plan.json": json.dumps(EXPECTED.stored(), indent=1, ensure_ascii=False),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_each_format_gives_the_same_plan_however_it_was_saved(name, saved):
    assert read_plan(name, saved(FILES[name])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("- {key: a, goal: A, depends_on: [b]}\n- {key: b, goal: B, depends_on: [a]}", "cycle: a -> b -> a"),
        ("- {key: a, goal: A, depends_on: [z]}", r"phases\[0\].depends_on: a depends on z"),
        ("- {key: a, goal: A}\n- {key: a, goal: B}", "a names more than one phase"),
        ("- {key: a, goal: A}\n- {key: b, goal: B, needs: [a]}", r"phases\[1\].needs: unknown key"),
        ("- key: a\n  goal: A\n  goal: B", "goal is given twice in the mapping at line 1"),
        ("goal: [unclosed", "line 1"),
        ("", "must be a mapping"),
        ("&loop [*loop]", "more than 1,000,000 values"),
    ],
)
def test_a_faulty_plan_is_refused_with_the_place(text, named):
    with pytest.raises(Invalid, match=named):
        read_plan("plan.yaml", text.encode())


def test_the_longest_chain_that_the_limit_allows_is_read_and_one_more_is_refused():
    phases = [{"key": f"p{n}", "goal": "Go.", "depends_on": [f"p{n - 1}"] if n else []} for n in range(MOST_PHASES + 1)]
    assert len(critical_path(Plan.parse({"goal": "Go.", "phases": phases[:-1]}).phases)) == MOST_PHASES
    with pytest.raises(Invalid, match=str(MOST_PHASES)):
        Plan.parse({"goal": "Go.", "phases": phases})


@given(st.sampled_from(list(FILES)), st.integers(0, 150), st.binary(max_size=6))
def test_a_damaged_file_is_a_plan_or_a_refusal(name, place, damage):
    content = FILES[name].encode()
    try:
        plan = read_plan(name, content[:place] + damage + content[place + len(damage) :])
    except Invalid as refusal:
        assert name in str(refusal)
    else:
        assert plan.goal
