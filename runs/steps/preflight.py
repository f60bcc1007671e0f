"""Before any token is spent: does the repository, the sandbox, the test command and every provider work?"""

from django.conf import settings

from runs.coding.agents.agent import Agent, require_local
from runs.coding.planner import needs_plan
from runs.coding.proof.baseline import choose_targets
from runs.llm import client
from runs.models import Provider, Run
from runs.outcomes import Fail, Next
from runs.workbench import Workbench
from sandbox.testing.detect import detect_test_command


def preflight(bench: Workbench, builders: set[str] | None = None) -> Next | Fail:
    """`builders` are the providers that phases name, where the run is not stored."""
    run, policy = bench.run, bench.policy
    providers = _providers(bench, builders)
    if providers:
        client.warm()  # the import hides behind the first test run
        _check_agent(bench)
    bench.doing("Reading the repository")
    run.base = run.base or bench.repository.fetch(run.setup.branch)
    base = bench.tree(run.base)
    command = run.setup.test_command or detect_test_command(base)
    baseline = bench.baseline(base, command)
    targets = [] if run.reverts_id else choose_targets(baseline, run.target_tests, policy.known_failures)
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
    return Next("preflight_passed", _next_stage(run), fields, facts)


def _providers(bench: Workbench, builders: set[str] | None) -> list[Provider]:
    run, policy = bench.run, bench.policy
    if run.recording_id or run.reverts_id:
        return []
    if builders is None:
        builders = {spec["builder"] for spec in run.phases.values_list("spec_values", flat=True) if spec["builder"]}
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


def _next_stage(run: Run) -> Run.Stage:
    if run.reverts_id:
        return Run.Stage.REVERT
    return Run.Stage.PLAN if needs_plan(run.goal) and not run.phases.exists() else Run.Stage.ESTIMATE
