from runs.actions.preview import preview
from runs.specs.plans import Plan
from tests.support.repos import BROKEN, CALC, FIX, GOAL, Repo


def test_a_first_estimate_counts_the_code_that_the_prompt_will_show(platform, tmp_path):
    rates = "".join(f"\n\ndef rate_{number}(price):\n    return price * {number} / 100\n" for number in range(120))
    model = platform.model(FIX)
    project = platform.project(Repo(tmp_path / "calc", CALC | {"calc.py": BROKEN + rates}), model, max_attempts=1)
    estimate = preview(platform.submitter, project, Plan(goal=GOAL)).estimate
    platform.settle(platform.submit(project))
    assert 0.7 < estimate.tokens / model.tokens_billed < 1.5
