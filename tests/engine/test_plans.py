import json
import re
import threading

import pytest
from django.utils import timezone

from runs.actions.control import resume
from runs.actions.repeat import replay
from runs.engine.phases import work_on_phase
from runs.models import Phase, Run
from runs.state.leases import Lease, LeaseLost
from runs.state.rollout import roll_out
from tests.support.platform import events
from tests.support.repos import Repo, whole

SPEC = "# Notes\n\nA store of notes, a search over it, and a command that prints the matches.\n"
APP = {
    "store": {
        "notes/__init__.py": "",
        "notes/store.py": "def load(text):\n    return [line for line in text.splitlines() if line.strip()]\n",
        "test_store.py": "from notes.store import load\n\n\n"
        "def test_load():\n    assert load('a\\n\\nb') == ['a', 'b']\n",
    },
    "search": {
        "notes/search.py": "def find(notes, word):\n    return [note for note in notes if word in note.lower()]\n",
        "test_search.py": "from notes.search import find\n\n\n"
        "def test_find():\n    assert find(['Milk', 'tea'], 'mi') == ['Milk']\n",
    },
    "command": {
        "notes/cli.py": (
            "from notes.search import find\nfrom notes.store import load\n\n\n"
            "def main(text, word):\n    print('\\n'.join(find(load(text), word)))\n"
        ),
        "test_cli.py": (
            "from notes.cli import main\n\n\n"
            "def test_main(capsys):\n    main('Milk\\ntea', 'te')\n    assert capsys.readouterr().out == 'tea\\n'\n"
        ),
    },
}
BIG_GOAL = "Build the application that SPEC.md specifies:\n1. Add the store\n2. Add the search\n3. Add the command"
PLAN = [
    {"key": "store", "goal": "Make <store>."},
    {"key": "search", "goal": "Make <search>.", "depends_on": ["store"]},
    {"key": "command", "goal": "Make <command>.", "depends_on": ["store", "search"]},
]


def build_app(prompt):
    part = re.search(r"Make <(\w+)>", prompt)[1]
    return "\n".join(whole(path, text) for path, text in APP[part].items())


def parts(path, count):
    test = "from part{0} import twice\n\n\ndef test_twice():\n    assert twice({0} + 1) == 2 * {0} + 2\n"
    repo = Repo(path / "parts", {f"test_part{n}.py": test.format(n) for n in range(count)})
    return repo, [
        {"key": f"p{n}", "goal": f"Write <part{n}>.", "target_tests": [f"test_part{n}.py"]} for n in range(count)
    ]


def write_part(prompt, broken=()):
    name = re.search(r"Write <(\w+)>", prompt)[1]
    return "I cannot." if name in broken else whole(f"{name}.py", "def twice(x):\n    return x + x\n")


def states(run):
    return dict(run.phases.values_list("key", "state"))


def test_an_application_is_built_from_its_specification(platform, tmp_path):
    repo, builder = Repo(tmp_path / "app", {"SPEC.md": SPEC}), platform.model(build_app)
    planner = platform.model("No plan.", "```json\n" + json.dumps({"phases": PLAN}) + "\n```")
    run = platform.build(repo, builder, BIG_GOAL, planner=planner.name)
    request = platform.pending(run)
    assert (request.kind, builder.prompts) == ("plan", [])
    assert request.details["estimate"]["critical_path"] == ["store", "search", "command"]
    run = platform.decide(run)
    assert run.state == "succeeded", run.detail
    assert repo.names() == {"SPEC.md", *(path for files in APP.values() for path in files)}
    assert len(run.assessment["evidence"]["added"]) == 3
    assert platform.settle(replay(platform.admin, run.id)).state == "succeeded"


def test_a_planners_own_command_needs_a_person_and_a_comment_gets_a_new_plan(platform, tmp_path):
    with_command = [PLAN[0] | {"test_command": "true"}]
    planner = platform.model(*(json.dumps({"phases": phases}) for phases in (with_command, PLAN[:1])))
    repo = Repo(tmp_path / "app", {"SPEC.md": SPEC})
    run = platform.build(repo, platform.model(build_app), BIG_GOAL, planner=planner.name, plan_approval=False)
    assert "commands of its own" in run.detail
    assert platform.decide(run, "request_changes", "Use the project's command.").state == "succeeded"
    assert "Use the project's command." in planner.prompts[1]


def test_phases_run_side_by_side_after_the_canary(platform, tmp_path):
    repo, phases = parts(tmp_path, 4)
    phases[3]["tier"] = -1
    together = threading.Barrier(3, timeout=60)
    model = platform.model(write_part, lambda prompt: (together.wait(), write_part(prompt))[1])
    run = platform.build(repo, model, "All parts.", phases)
    assert run.state == "succeeded", run.detail
    assert "<part3>" in model.prompts[0]
    assert {f"part{n}.py" for n in range(4)} <= repo.names()
    assert repo.git("rev-list", "--count", "main") == "2"


def test_a_failed_phase_blocks_only_its_dependents(platform, tmp_path):
    repo, phases = parts(tmp_path, 4)
    phases[2]["depends_on"] = ["p1"]
    model = platform.model(lambda prompt: write_part(prompt, ["part1"]))
    run = platform.build(repo, model, "All parts.", phases, max_attempts=1)
    assert states(run) == {"p0": "succeeded", "p1": "failed", "p2": "blocked", "p3": "succeeded"}
    assert (run.state, repo.tip()) == ("failed", repo.start) and repo.read("part3.py", run.branch)
    model.replies = (write_part,)
    resume(platform.submitter, run.id)
    assert (platform.settle(run).state, len(model.prompts)) == ("succeeded", 5)


def test_a_systematic_mistake_costs_one_phases_attempts(platform, tmp_path):
    repo, phases = parts(tmp_path, 30)
    model = platform.model(lambda prompt: "elsewhere/" + write_part(prompt))
    run = platform.build(repo, model, "All parts.", phases, max_attempts=2)
    assert (run.reason, len(model.prompts)) == ("failure_rate", 2)
    assert "ModuleNotFoundError" in run.detail.splitlines()[0]


def test_a_wave_stops_at_its_second_failure_and_names_the_cause(platform, tmp_path):
    repo, phases = parts(tmp_path, 20)
    model = platform.model(write_part, "I cannot.")
    run = platform.build(repo, model, "All parts.", phases, max_attempts=1, max_parallel=1)
    assert (run.reason, len(model.prompts)) == ("failure_rate", 3)
    assert "Common cause: unusable (2 of them)" in run.detail


def test_a_conflict_is_retried_on_the_new_base(platform, tmp_path):
    test = "def test_listed():\n    assert {0!r} in open('names.txt').read().split()\n"
    repo = Repo(
        tmp_path / "names", {"names.txt": "start\n", **{f"test_{n}.py": test.format(n) for n in ("ann", "bob", "cy")}}
    )
    phases = [
        {"key": n, "goal": f"List <{n}> in names.txt.", "target_tests": [f"test_{n}.py"]} for n in ("ann", "bob", "cy")
    ]
    together = threading.Barrier(2, timeout=60)

    def add(prompt):
        name = re.search(r"List <(\w+)>", prompt)[1]
        return f"names.txt\n<<<<<<< SEARCH\nstart\n=======\nstart\n{name}\n>>>>>>> REPLACE\n"

    def at_once(prompt):
        together.wait()
        return add(prompt)

    run = platform.build(repo, platform.model(add, at_once, at_once, add), "All names.", phases, max_attempts=1)
    assert run.state == "succeeded", run.detail
    assert sorted(repo.read("names.txt").split()) == ["ann", "bob", "cy", "start"]
    assert len(events(run, "phase.clashed")) == 1


@pytest.mark.parametrize("command", ["python -m pytest -q test_part0.py", "true"])
def test_a_phases_own_command_does_not_excuse_the_final_tree(platform, tmp_path, command):
    repo, phases = parts(tmp_path, 2)
    phase = {"key": "p0", "goal": phases[0]["goal"], "test_command": command}
    model = platform.model(write_part, "I cannot.")
    run = platform.build(repo, model, "All parts.", [phase], max_attempts=1)
    assert (run.state, repo.tip()) == ("failed", repo.start)
    assert "test_part1.py" in model.prompts[-1]


def test_a_phase_stays_inside_its_allowed_paths(platform, tmp_path):
    repo, phases = parts(tmp_path, 1)
    run = platform.build(
        repo, platform.model(write_part), "All parts.", [phases[0] | {"allowed_paths": ["lib/"]}], max_attempts=1
    )
    assert run.state == "failed" and "lib/" in run.detail


def test_a_phases_command_may_name_the_test_file_that_it_is_to_write(platform, tmp_path):
    repo = Repo(tmp_path / "app", {"SPEC.md": SPEC})
    phases = [phase | {"test_command": f"python -m pytest -q test_{phase['key']}.py"} for phase in PLAN[:2]]
    run = platform.build(repo, platform.model(build_app), "Build it.", phases)
    assert run.state == "succeeded", run.detail


def test_a_phases_targets_must_still_pass_on_the_final_tree(platform, tmp_path):
    repo, phases = parts(tmp_path, 2)
    phases[1] |= {"depends_on": ["p0"], "test_command": "python -m pytest -q test_part1.py"}
    undo = whole("part0.py", "def twice(x):\n    return x * x\n")
    model = platform.model(write_part, lambda prompt: write_part(prompt) + undo, "I cannot.")
    project = platform.project(repo, model, max_attempts=1)
    run = platform.settle(platform.submit(project, "All parts.", phases=phases, target_tests=["test_part1.py"]))
    assert (run.state, repo.tip()) == ("failed", repo.start) and "test_part0.py" in model.prompts[-1]


def test_a_phase_that_was_just_claimed_does_not_start_once_its_wave_has_failed(platform, tmp_path):
    repo, phases = parts(tmp_path, 3)
    run = platform.submit(platform.project(repo, platform.model("")), "All parts.", phases=phases)
    Run.objects.update(state="running", stage="build", wave=1, due_at=None)
    run.phases.update(state="failed", wave=1)
    run.phases.filter(key="p2").update(state="queued", due_at=timezone.now())
    lease = Lease.claim(Phase, run.phases.get(key="p2").pk)
    roll_out(Run.objects.get())
    with pytest.raises(LeaseLost):
        work_on_phase(lease)
    assert states(run)["p2"] == "pending"


def test_a_phase_whose_work_an_earlier_one_did_goes_to_a_person_and_fails_nothing(platform, tmp_path):
    repo, phases = parts(tmp_path, 2)
    model = platform.model(write_part("Write <part0>") + write_part("Write <part1>"), "That is done already.")
    run = platform.build(repo, model, "All parts.", phases, max_attempts=1)
    assert run.reason == "merge_approval" and "Phase p1 changed nothing" in run.detail
    assert platform.decide(run).state == "succeeded"
    assert platform.settle(replay(platform.admin, run.id)).state == "succeeded"


def test_a_phase_whose_tests_never_failed_is_not_excused(platform, tmp_path):
    repo, phases = parts(tmp_path, 1)
    repo.commit({"test_old.py": "def test_old():\n    assert 2 > 1\n"})
    phases.append({"key": "more", "goal": "Add more.", "test_command": "python -m pytest -q test_old.py"})
    run = platform.build(repo, platform.model(write_part, "I cannot."), "All parts.", phases, max_attempts=1)
    assert states(run) == {"p0": "succeeded", "more": "failed"}


@pytest.mark.parametrize(
    "fault", [{"test_command": "no-such-runner test_part1.py"}, {"target_tests": ["test_prat1.py"]}]
)
def test_a_later_phases_typing_mistake_costs_no_tokens(platform, tmp_path, fault):
    repo, phases = parts(tmp_path, 2)
    model = platform.model(write_part)
    run = platform.build(repo, model, "All parts.", [phases[0], phases[1] | fault])
    assert (run.reason, model.prompts) == ("preflight_failed", []) and run.detail.startswith("Phase p1: ")


def test_limits_of_size_hold_for_each_phase_of_a_persons_plan_and_not_for_their_sum(platform, tmp_path):
    repo, phases = parts(tmp_path, 2)
    constants = "".join(f"LIMIT_{n} = 'x' * {n}\n" for n in range(60))
    model = platform.model(
        lambda prompt: write_part(prompt).replace(
            "def twice", constants.replace("LIMIT", f"N{len(model.prompts)}") + "def twice"
        )
    )
    run = platform.build(repo, model, "All parts.", phases, strictness={"default": "strict"})
    assert run.state == "succeeded", run.detail
