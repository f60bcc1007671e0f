"""Before any token is spent: does the repository, the sandbox, the test command and every provider work?"""

import re
from collections.abc import Sequence

from django.conf import settings

from runs.coding.agents.agent import Agent, require_local
from runs.coding.planner import needs_plan
from runs.coding.proof.baseline import BaselineError, choose_targets
from runs.coding.proof.outcomes import Outcomes
from runs.llm import client
from runs.models import Provider, Run
from runs.specs.plans import PhaseSpec
from runs.state.outcomes import Fail, Next
from runs.work.workbench import Workbench
from sandbox.git.tree import Tree
from sandbox.testing.detect import detect_test_command
from sandbox.testing.report import Report


def preflight(bench: Workbench, specs: Sequence[PhaseSpec] | None = None) -> Next | Fail:
    """`specs` are the phases of a run that is not stored."""
    run, policy = bench.run, bench.policy
    specs = [phase.spec for phase in run.phases.order_by("id")] if specs is None else specs
    providers = _providers(bench, {spec.builder for spec in specs if spec.builder})
    if providers:
        _check_agent(bench)
    bench.doing("Reading the repository")
    run.base = run.base or bench.repository.fetch(run.setup.branch)
    base = bench.tree(run.base)
    command = run.test_command = run.setup.test_command or detect_test_command(base)
    baseline = bench.baseline(base, command, meanwhile=client.warm if providers else None)
    targets = [] if run.reverts_id else choose_targets(baseline, run.target_tests, policy.known_failures)
    _check_phases(bench, base, baseline, specs)
    for provider in providers:
        if (policy.cost_cap or policy.phase_cost_cap or policy.monthly_cost_cap) and provider.price() is None:
            return Fail(
                "preflight_failed",
                f"The policy caps money, but {provider.model} has no known price. Give {provider.name} prices.",
            )
        # An auditor that is down sends the change to a person; it does not stop the run.
        if provider.name not in policy.auditors or provider.name == policy.builder:
            client.check(provider.endpoint())
    fields = {"base": run.base, "head": run.base, "test_command": command, "targets": targets}
    facts = {"sandbox": bench.backend.name, "targets": len(targets), "passing": len(baseline.having("passed"))}
    return Next("preflight_passed", _next_stage(run, specs), fields, facts)


def _check_phases(bench: Workbench, base: Tree, baseline: Report, specs: Sequence[PhaseSpec]) -> None:
    """What a phase with dependencies names may be an earlier phase's work, so it is checked when its turn comes.

    Commands that differ only in their files are tried once.
    """
    tried, outcomes = set(), Outcomes(baseline)
    for spec in (spec for spec in specs if not spec.depends_on):
        runner = re.sub(r" \S*[./]\S*", "", spec.test_command)
        try:
            if spec.test_command and runner not in tried:
                tried.add(runner)
                bench.baseline(base, spec.test_command)
            elif not spec.test_command and (unknown := [n for n in spec.target_tests if not outcomes.find(n)]):
                choose_targets(baseline, unknown, ())  # they may be in a file that cannot be loaded yet
        except BaselineError as error:
            raise BaselineError(f"Phase {spec.key}: {error}") from None


def _providers(bench: Workbench, builders: set[str]) -> list[Provider]:
    run, policy = bench.run, bench.policy
    if run.recording_id or run.reverts_id:
        return []
    needed = policy.model_copy(update={"reflector": None}).provider_names()  # a run can do without that one
    providers = [bench.provider(name) for name in {policy.builder, *needed, *builders}]
    for provider in providers:
        if provider.name not in policy.auditors:
            provider.endpoint()  # a missing key shows now, not after the tests have run
    return providers


def _check_agent(bench: Workbench) -> None:
    if bench.policy.agent or bench.policy.agent_command:
        require_local(bench.backend)
    if bench.policy.agent:
        Agent.named(bench.policy.agent, settings.HOME / "environments")


def _next_stage(run: Run, specs: Sequence[PhaseSpec]) -> Run.Stage:
    if run.reverts_id:
        return Run.Stage.REVERT
    return Run.Stage.PLAN if needs_plan(run.goal) and not specs else Run.Stage.ESTIMATE
