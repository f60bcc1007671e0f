import pytest

from runs.coding.planner import needs_plan, planner_messages
from runs.llm.tokens import estimate_tokens

MANY_PARTS = [
    "Build the application described in SPEC.md.",
    "Implement the specification.",
    "Build a todo app from the spec in docs/spec.md",
    "Implement docs/SPEC.md",
    "Build a blog service with accounts, posts, comments, search and an RSS feed, all tested.",
    "We need:\n1. Add a User model\n2. Create a REST API\n3. Write a CLI\n4. Document all of it",
    "Build a shop application:\n- catalogue\n- cart\n- checkout\n- admin pages",
    "Add a parser, then write an evaluator, add a REPL, and document the language.",
]
ONE_PART = [
    "Fix total().",
    "Write all parts.",
    "Implement parse_date according to the spec.",
    "Add a slugify function that:\n- lowers case\n- strips accents\n- joins with hyphens\n- trims to 50 characters",
    "Export crashes.\n\nSteps to reproduce:\n1. Create a user\n2. Add an item\n3. Add another\n4. Create an export",
    "Saving loses data when you do this:\n1. Create a user\n2. Add an item\n3. Add another\n4. Create an export",
    "The cart is wrong. " * 500,
    "Make this work:\n```\nadd 1\nadd 2\nadd 3\nadd 4\n```",
]


@pytest.mark.parametrize("goal", MANY_PARTS + ONE_PART, ids=lambda goal: goal[:30])
def test_only_a_goal_of_many_parts_is_planned(goal):
    assert needs_plan(goal) == (goal in MANY_PARTS)


def test_the_planner_sees_the_specification_and_the_layout_but_no_hidden_test(make_tree):
    tree = make_tree({"SPEC.md": "# Notes\n\n* Notes have tags.\n", "app/x.py": "", "test_hidden.py": "7001\n"})
    prompt = planner_messages("Build it.", tree, "test_a fails", ["Use SQLite."], ["test_hidden.py"], 8000)[1][
        "content"
    ]
    assert all(text in prompt for text in ("Build it.", "Notes have tags.", "app/x.py", "test_a fails", "Use SQLite."))
    assert "test_hidden" not in prompt


@pytest.mark.parametrize(("window", "last_rule_shown"), [(2000, False), (100_000, True)])
def test_a_long_specification_is_cut_only_by_the_window(make_tree, window, last_rule_shown):
    tree = make_tree({"SPEC.md": "".join(f"* Rule {n} of the application holds.\n" for n in range(3000))})
    prompt = "".join(message["content"] for message in planner_messages("Build SPEC.md", tree, "", [], [], window))
    assert "Rule 0 " in prompt
    assert ("Rule 2999 " in prompt) == last_rule_shown
    assert estimate_tokens(prompt) <= window
