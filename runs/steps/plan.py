"""The planner model splits a complex goal into phases."""

from approvals.errors import Invalid
from runs.coding.planner import planner_messages
from runs.coding.proof.account import account
from runs.coding.proof.baseline import BaselineError, choose_targets
from runs.coding.replies import json_object
from runs.learning.hooks import reusable
from runs.llm.messages import Completion
from runs.models import ModelCall
from runs.specs.plans import PhaseSpec, Plan
from runs.state.budget import Place
from runs.state.outcomes import Fail, Planned
from runs.work.briefing import window
from runs.work.workbench import Workbench
from sandbox.testing.report import Report

TRIES = 3


def plan(bench: Workbench) -> Planned | Fail:
    run, policy = bench.run, bench.policy
    provider, tree = bench.provider(policy.planner or policy.builder), bench.tree(run.base)
    baseline = bench.baseline(tree, run.test_command)
    failures = account(baseline, run.targets, policy.hidden_tests) if run.targets else ""
    known = reusable(run, run.goal, tree).values()
    notes = [
        *run.guidance,
        *["\n".join(["The repository has these already; plan to reuse them:", *known])] * bool(known),
    ]
    messages = planner_messages(run.goal, tree, failures, notes, policy.hidden_tests, window(bench, provider))
    # Each resumption plans afresh, while a crash within one finds its stored replies.
    ask = bench.conversation(Place(run, ModelCall.Role.PLANNER, f"plan/{run.resumptions}"), provider)
    bench.doing(f"Asking {provider.model} for a plan")
    for _ in range(TRIES):
        reply = ask(messages)
        try:
            return Planned(_phases(run.goal, reply, baseline), provider.model)
        except (Invalid, ValueError) as error:
            problem = str(error)
        messages = [
            *messages,
            {"role": "assistant", "content": reply.text or "(nothing)"},
            {"role": "user", "content": f"That plan cannot be used. {problem} Send the whole plan again."},
        ]
    return Fail(
        "plan_unusable", f"The planner gave no usable plan in {TRIES} tries. {problem} Try giving the phases yourself."
    )


def _phases(goal: str, reply: Completion, baseline: Report) -> list[PhaseSpec]:
    if reply.cut_off:
        raise ValueError("It was cut off; make it shorter.")
    phases = Plan.parse({"goal": goal, "phases": json_object(reply.text).get("phases")}).phases
    if not phases:
        raise ValueError("It has no phases.")
    # Which model builds, and for how long, is for policy to say.
    reset = {"builder": None, "max_attempts": None}
    return [phase.model_copy(update=reset | {"target_tests": _existing(phase, baseline)}) for phase in phases]


def _existing(phase: PhaseSpec, baseline: Report) -> list[str]:
    """Planners name tests that are yet to be written; those cannot be targets."""

    def fails_now(name: str) -> bool:
        try:
            return bool(choose_targets(baseline, [name], ()))
        except BaselineError:
            return False

    return [name for name in phase.target_tests if fails_now(name)]
