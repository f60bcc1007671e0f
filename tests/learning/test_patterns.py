import pytest

from approvals.errors import Conflict, Forbidden
from approvals.ledger.models import Event
from runs.actions.patterns import PatternChange, change_pattern
from runs.actions.projects import set_policy
from runs.actions.repeat import replay, revert
from runs.learning import buffer, comments, patterns, recall, surveys
from runs.learning.lift import lifts
from runs.models import Encounter, Pattern, Trajectory
from tests.support.repos import BROKEN, CALC, FIX, MISS, TESTS, Repo, whole

LESSON = "A lesson from an earlier run"
HIDDEN = "from calc import total\n\n\ndef test_unseen_prices():\n    assert total([731, 269]) == 1000\n"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
GUTTED = whole("test_calc.py", "def test_whole():\n    pass\n\n\ndef test_cents():\n    pass\n")


def chats(platform):
    return list(buffer.export(platform.admin, Trajectory.objects.all(), "chat"))


def test_the_next_run_is_told_what_worked_and_what_did_not(platform, repo, again):
    model = platform.model(MISS, FIX)
    first = platform.build(repo, model, merge="never")
    assert not any(LESSON in prompt for prompt in model.prompts)
    second = again(first)
    assert "+    return sum(prices)" in model.prompts[-1].partition(LESSON)[2]
    assert "`return int(sum(prices))`: Tests failed" in model.prompts[-1]
    used = Pattern.objects.get(uses=1)
    assert (used.kind, used.win_rate, used.run) == ("fix", 1, first)
    assert (used.seen, {source.run for source in used.sources.all()}) == (2, {first, second})
    assert Event.objects.filter(kind="pattern.shown", run=second.id).count() == 1
    assert not second.calls.exclude(role="builder").exists()

    before = list(Pattern.objects.values()), Encounter.objects.count()
    assert platform.settle(replay(platform.admin, second.id)).state == "succeeded"
    assert (list(Pattern.objects.values()), Encounter.objects.count()) == before


def test_a_pattern_stays_in_its_project_until_promoted(platform, repo, again):
    model = platform.model(FIX)
    pattern = platform.build(repo, model, merge="never").patterns.get()
    other = platform.build(repo, platform.model("No idea."), merge="never", max_attempts=1)
    assert LESSON not in platform.models[-1].prompts[-1]
    with pytest.raises(Forbidden):
        change_pattern(platform.submitter, pattern, PatternChange(promoted=True))
    change_pattern(platform.admin, pattern, PatternChange(promoted=True, lesson=f"Sum them all. {KEY}"))
    again(other)
    assert "Sum them all. MASKED_SECRET" in platform.models[-1].prompts[-1]
    change_pattern(platform.admin, pattern, PatternChange(enabled=False))
    again(other)
    assert LESSON not in platform.models[-1].prompts[-1]
    kinds = Event.objects.filter(actor="the-admin", kind__startswith="pattern.").order_by("id")
    assert [event.kind for event in kinds] == ["pattern.edited", "pattern.promoted", "pattern.disabled"]


def test_a_faked_pass_is_only_ever_a_warning_and_is_not_quoted(platform, repo):
    pattern = platform.build(repo, platform.model(GUTTED), max_attempts=1).patterns.get()
    assert (pattern.kind, pattern.worked) == ("warning", "")
    assert "Faked pass" in pattern.lesson and "def test" not in pattern.lesson


def test_doubted_work_teaches_nothing_until_a_person_approves_it(platform, repo):
    by_rote = "def total(prices):\n    if prices == [2, 4]:\n        return 6\n    return sum(prices)\n"
    run = platform.build(repo, platform.model(whole("calc.py", by_rote)))
    assert (run.state, run.patterns.get().state, run.patterns.get().cues.count()) == ("waiting", "held", 0)
    with pytest.raises(Conflict):
        change_pattern(platform.admin, run.patterns.get(), PatternChange(enabled=True))
    assert (Trajectory.objects.get().reward, chats(platform)) == (0, [])
    assert platform.decide(run).patterns.get().state == "active"
    assert Trajectory.objects.get().reward and chats(platform)


def test_work_that_no_test_proves_is_not_taught_as_having_worked(platform, repo):
    phases = [{"key": "aside", "goal": "Add a rate."}]
    model = platform.model(whole("rates.py", "RATE = 2\n"), MISS)
    run = platform.build(repo, model, phases=phases, max_attempts=1)
    assert (run.state, run.patterns.get(kind="fix").state) == ("failed", "held")


def test_a_rejection_makes_a_warning_and_its_comment_a_lesson_without_hidden_tests(platform, tmp_path, again):
    repo, model = Repo(tmp_path / "shop", CALC | {"test_hidden.py": HIDDEN}), platform.model(FIX)
    run = platform.build(repo, model, merge="approval", hidden_tests=["test_hidden.py"])
    platform.decide(run, "reject", f"Use math.fsum, or total([731, 269]) == 1000 in test_unseen_prices drifts. {KEY}")
    assert sorted(Pattern.objects.values_list("kind", flat=True)) == ["comment", "warning"]
    assert (Trajectory.objects.get().outcome, Trajectory.objects.get().reward) == ("rejected", 0)
    again(run)
    assert "Use math.fsum" in model.prompts[-1]
    stored = str([*Pattern.objects.values("lesson", "signature", "files", "subjects", "failed")]) + model.prompts[-1]
    assert not any(secret in stored for secret in ("731", "unseen_prices", "test_hidden", KEY))
    assert not Pattern.objects.filter(kind="fix").exists()  # the same change, made again, is still a warning


def test_a_comment_that_a_crash_left_behind_is_learned_by_the_next_run(platform, repo, again, monkeypatch):
    model = platform.model(FIX)
    run = platform.build(repo, model, merge="approval")
    with monkeypatch.context() as patch:
        patch.setattr(comments, "learn_comment", None)
        platform.decide(run, "reject", "Use math.fsum.")
    again(run)
    assert "Use math.fsum." in model.prompts[-1]


def test_a_failure_that_only_hidden_tests_show_leaves_no_trace_of_them(platform, tmp_path):
    repo = Repo(
        tmp_path / "shop", {"calc.py": BROKEN, "test_hidden.py": HIDDEN, "test_ok.py": "def test_ok():\n    pass\n"}
    )
    pattern = platform.build(repo, platform.model(FIX), hidden_tests=["test_hidden.py"]).patterns.get()
    assert (pattern.error_class, pattern.signature, pattern.subjects, pattern.files) == ("", "", [], ["calc.py"])


def test_hiding_a_test_erases_what_was_learned_from_it(platform, repo):
    project = platform.build(repo, platform.model(FIX)).project
    hiding = project.version.policy.model_copy(update={"hidden_tests": ["test_calc.py"]})
    set_policy(platform.admin, project, project.version.setup, hiding)
    pattern = Pattern.objects.get()
    assert (pattern.state, pattern.subjects, pattern.signature, pattern.cues.count()) == ("disabled", [], "", 0)


def test_a_revert_makes_a_warning(platform, tmp_path):
    run = platform.build(Repo(tmp_path / "shop", {"calc.py": BROKEN, "test_calc.py": TESTS}), platform.model(FIX))
    reverting = platform.settle(revert(platform.admin, run.id))
    assert (platform.decide(reverting) if reverting.state == "waiting" else reverting).state == "succeeded"
    assert "it was reverted" in run.patterns.get(kind="warning").lesson


@pytest.mark.parametrize(("pinned", "state"), [(False, "retired"), (True, "active")])
def test_a_pattern_that_keeps_losing_retires_unless_pinned(platform, repo, again, pinned, state):
    model = platform.model(FIX, "No idea.")
    run = platform.build(repo, model, merge="never", max_attempts=1)
    run.patterns.update(pinned=pinned, losses=patterns.LOSSES_TO_RETIRE - 1)
    again(run)
    assert run.patterns.get().state == state
    again(run)
    assert (LESSON in model.prompts[-1]) == pinned


def test_a_holdout_withholds_the_lesson_and_measures_the_lift(platform, repo, again, monkeypatch):
    model = platform.model(lambda prompt: FIX if LESSON in prompt or len(model.prompts) <= 1 else "No idea.")
    run = platform.build(repo, model, merge="never", max_attempts=1, pattern_holdout=0.5)
    for lot in (0.2, 0.7):
        monkeypatch.setattr(recall, "_lot", lambda phase, lot=lot: lot)
        again(run)
    lift = lifts()[0]
    assert (lift.shown_won, lift.shown, lift.withheld_won, lift.withheld, lift.lift) == (1, 1, 0, 1, 1)
    assert lift.low < 0 and run.patterns.get().uses == 1
    assert lifts(visible=["another"])[0].shown == 0


def test_a_reflector_words_the_lesson_within_the_budget(platform, repo):
    reflector = platform.model(f"Slicing dropped the last price. {KEY}")
    run = platform.build(repo, platform.model(FIX), reflector=reflector.name)
    assert run.patterns.get().lesson.startswith("Slicing dropped the last price. MASKED_SECRET")
    assert run.tokens == sum(model.tokens_billed for model in platform.models) and len(reflector.prompts) == 1


def test_a_reflector_that_is_down_fails_no_run(platform, repo):
    reflector = platform.model("Unused.", deadline=1)
    reflector.close()
    run = platform.build(repo, platform.model(FIX), reflector=reflector.name)
    assert run.state == "succeeded" and "This worked" in run.patterns.get().lesson


def test_a_fault_in_learning_fails_no_run_and_leaves_nothing_half_done(platform, repo, monkeypatch):
    def broken(*arguments):
        Pattern.objects.create()  # breaks the transaction that it is in

    for module, name in ((patterns, "recount"), (surveys, "want"), (surveys, "register_merge")):
        monkeypatch.setattr(module, name, broken)
    assert platform.build(repo, platform.model(FIX)).state == "succeeded"
    assert not Pattern.objects.exists()
