"""An outside agent proposes a patch. Each of its calls is a ModelCall under the run's budget."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

from django.conf import settings
from django.db import connection

from runs.coding.agents.agent import Agent, program_name
from runs.coding.agents.attempt import run_agent
from runs.coding.agents.preset import Setting
from runs.coding.builder import Edited, HandedOver, Task, Unusable, brief
from runs.coding.prompts.render import render
from runs.coding.secrets import mask
from runs.llm.client import ProviderError
from runs.llm.gateway.relay import Relay
from runs.llm.gateway.server import Gateway
from runs.llm.messages import Completion
from runs.models import Artifact, ModelCall, Provider
from runs.specs.policy import Policy
from runs.state import budget
from runs.state.transitions import note
from runs.work.workbench import Workbench


def agent_name(policy: Policy) -> str:
    """Empty for the built-in builder."""
    return policy.agent or (program_name(policy.agent_command) if policy.agent_command else "")


def delegate(bench: Workbench, place: budget.Place, provider: Provider, task: Task) -> Edited | HandedOver | Unusable:
    assert bench.lease and place.phase and place.attempt
    policy, cache = bench.policy, settings.HOME / "environments"
    tester = bench.tester(place.phase.spec.test_command or bench.run.test_command)
    if policy.agent:
        agent = Agent.named(policy.agent, cache)
    else:
        agent = Agent.of_command(policy.agent_command or "", bench.environment.variables["PATH"], cache)
    bench.doing(f"{agent.name} is working")
    with Gateway(provider.endpoint(), RunMeter(bench, place, provider), mask) as gateway:
        setting = Setting(
            task=render("agent_task", brief=brief(task), test_command=tester.suite.command),
            url=gateway.url,
            token=gateway.token,
            model=provider.model,
            test_command=tester.suite.command,
            test_timeout=policy.test_timeout,
            context_tokens=provider.context_tokens,
            reply_tokens=provider.reply_tokens,
            whole_files=task.form == "whole",
        )
        finished = run_agent(agent, task, setting, tester, gateway, policy.agent_timeout)
    result = finished.result
    with bench.lease.writing():
        ending = (result.exceeded or f"exit {result.exit_code}") if result else "gateway closed"
        note(bench.run, "agent.ended", key=place.key, agent=agent.name, ending=ending, refused=len(gateway.refusals))
    _raise_what_stopped_it(gateway.relay, has_proposal=not isinstance(finished.proposal, Unusable))
    if result and not isinstance(finished.proposal, Edited):
        place.attempt.output = Artifact.store(mask(result.output))
    return finished.proposal


def _raise_what_stopped_it(relay: Relay, has_proposal: bool) -> None:
    """Testing a patch costs no tokens, so one that was made before the money or the provider gave out is judged."""
    error = relay.stopped or relay.trouble
    if error and not (has_proposal and isinstance(error, budget.BudgetExhausted | ProviderError)):
        raise error


@dataclass(frozen=True)
class _Reservation:
    call: ModelCall
    provider: Provider

    @property
    def max_tokens(self) -> int:
        return self.call.max_tokens

    def settle(self, reply: Completion) -> None:
        budget.settle(self.call, self.provider, reply)

    def abandon(self, error: str, billed: bool) -> None:
        budget.abandon(self.call, error, billed=billed)


class RunMeter:
    def __init__(self, bench: Workbench, place: budget.Place, provider: Provider) -> None:
        self._bench, self._place, self._provider = bench, place, provider
        # An attempt that was interrupted has the same place, and its calls stay on record.
        self._turns = itertools.count(place.run.calls.filter(key__startswith=f"{place.key}/agent/").count())

    def reserve(
        self, prompt: str, prompt_tokens: int, wanted_tokens: int | None, cancelled: Callable[[], bool]
    ) -> _Reservation:
        bench, provider = self._bench, self._provider
        assert bench.lease
        place = replace(self._place, role=ModelCall.Role.AGENT, key=f"{self._place.key}/agent/{next(self._turns)}")
        reply_tokens = budget.tightest(provider.reply_tokens, wanted_tokens)
        call = budget.reserve(bench.lease, place, provider, prompt, prompt_tokens, reply_tokens, cancelled)
        return _Reservation(call, provider)

    def leave_thread(self) -> None:
        connection.close()
