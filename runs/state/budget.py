"""Caps on tokens, money and time. A call's worst case is reserved before it is made, and settled after."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from django.db.models import F, Q, QuerySet, Sum, Value
from django.db.models.functions import Concat
from django.utils import timezone

from approvals.ledger.actors import Actor
from approvals.ledger.append import writing
from approvals.notifications import notify
from runs.llm.messages import Completion
from runs.llm.prices import Price
from runs.models import Artifact, Attempt, ModelCall, Phase, Provider, Run
from runs.state.leases import Lease, patiently
from runs.state.transitions import note
from runs.text import storable
from sandbox.backends.protocol import Cancelled

WARNING_SHARE = Decimal("0.8")
# A reply with less room than this would only be cut off.
SHORTEST_REPLY = 200
WAIT_SECONDS = 0.1
_SETTLED = ("state", "reply", "prompt_tokens", "completion_tokens", "cost", "cut_off", "estimated", "seconds")


class BudgetExhausted(Exception):
    pass


@dataclass(frozen=True)
class Place:
    """Whose budget a call comes from, and where in the run it stands."""

    run: Run
    role: ModelCall.Role
    key: str
    phase: Phase | None = None
    attempt: Attempt | None = None


@dataclass(frozen=True)
class Cap:
    name: str
    limit: Decimal
    spent: Decimal
    in_flight: Decimal
    in_money: bool

    def reply_room(self, prompt_tokens: int, price: Price | None, *, after_flights: bool = False) -> int:
        """The longest reply that fits, now or at best once the calls in flight are settled."""
        left = self.limit - self.spent - (0 if after_flights else self.in_flight)
        if not self.in_money:
            return int(left) - prompt_tokens
        if price is None:
            raise BudgetExhausted(f"{self.name} is set, but the model has no known price. Give its provider prices.")
        left -= price.cost(prompt_tokens, 0)
        per_million = price.cost(0, 10**6)
        return -1 if left < 0 else int(left * 10**6 / per_million) if per_million else 10**9

    def __str__(self) -> str:
        if self.in_money:
            return f"${self.spent:.4f} of the {self.name} of ${self.limit}"
        return f"{self.spent:,.0f} of the {self.name} of {self.limit:,.0f} tokens"


def tightest(*limits: Any) -> Any:
    return min((limit for limit in limits if limit is not None), default=None)


def caps(run: Run, phase: Phase | None = None) -> Iterator[Cap]:
    policy = run.policy
    totals = Run.objects.filter(pk=run.pk).values_list("tokens", "cost").get()
    yield from _caps_of(run.calls.all(), "", totals, policy.token_cap, policy.cost_cap)
    if phase:
        tokens = tightest(policy.phase_token_cap, phase.spec.token_cap)
        cost = tightest(policy.phase_cost_cap, phase.spec.cost_cap)
        if tokens or cost:
            totals = Phase.objects.filter(pk=phase.pk).values_list("tokens", "cost").get()
            yield from _caps_of(phase.calls.all(), "phase_", totals, tokens, cost)
    if policy.monthly_cost_cap:
        month = timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        calls = ModelCall.objects.filter(project=run.project, created_at__gte=month)
        spent = calls.aggregate(cost=Sum("cost", default=0))["cost"]
        yield from _caps_of(calls, "monthly_", (0, spent), None, policy.monthly_cost_cap)


def _caps_of(
    calls: QuerySet[ModelCall], prefix: str, spent: tuple[int, Decimal], tokens: int | None, cost: Decimal | None
) -> Iterator[Cap]:
    states = (ModelCall.State.RESERVED, ModelCall.State.LOST)
    for name, limit, used, column in (("token", tokens, spent[0], "tokens"), ("cost", cost, spent[1], "cost")):
        if limit is not None:
            sums = {str(state): Sum(f"reserved_{column}", filter=Q(state=state), default=0) for state in states}
            held = calls.filter(state__in=states).aggregate(**sums)
            total = Decimal(used + held["lost"])
            yield Cap(f"{prefix}{name}_cap", Decimal(limit), total, Decimal(held["reserved"]), name == "cost")


def tokens_left(run: Run, phase: Phase | None = None) -> int:
    return min(int(cap.limit - cap.spent) for cap in caps(run, phase) if not cap.in_money)


def reserve(
    lease: Lease[Any],
    place: Place,
    provider: Provider,
    prompt: str,
    prompt_tokens: int,
    reply_tokens: int,
    cancelled: Callable[[], bool],
) -> ModelCall:
    """Hold the worst case of a call. Its `max_tokens` is what the caps leave for the reply."""
    price = provider.price()
    while not cancelled():
        with lease.writing():
            limits = list(caps(place.run, place.phase))
            binding = min(limits, key=lambda cap: cap.reply_room(prompt_tokens, price, after_flights=True))
            granted = min(reply_tokens, binding.reply_room(prompt_tokens, price, after_flights=True))
            if granted < min(SHORTEST_REPLY, reply_tokens):
                raise BudgetExhausted(f"The run has used {binding}, and the next call could go over it.")
            if all(cap.reply_room(prompt_tokens, price) >= granted for cap in limits):
                return ModelCall.objects.create(
                    project=place.run.project,
                    run=place.run,
                    phase=place.phase,
                    attempt=place.attempt,
                    key=place.key,
                    role=place.role,
                    provider=provider.name,
                    model=provider.model,
                    prompt=Artifact.store(prompt),
                    max_tokens=granted,
                    reserved_tokens=prompt_tokens + granted,
                    reserved_cost=price.cost(prompt_tokens, granted) if price else Decimal(0),
                    priced=price is not None,
                )
        time.sleep(WAIT_SECONDS)  # calls in flight usually settle far below their reservations
    raise Cancelled


def settle(call: ModelCall, provider: Provider, completion: Completion) -> None:
    """Store the reply and its real cost. This needs no lease: what was paid for is always kept."""
    price = provider.price()
    call.prompt_tokens, call.completion_tokens = completion.prompt_tokens, completion.completion_tokens
    if price:
        call.cost = price.cost(completion.prompt_tokens, completion.completion_tokens, completion.cached_tokens)
    call.state, call.cut_off, call.estimated = ModelCall.State.ANSWERED, completion.cut_off, completion.estimated
    call.seconds = (timezone.now() - call.created_at).total_seconds()
    patiently(partial(_store, call, completion.text))


def _store(call: ModelCall, reply: str) -> None:
    with writing():
        call.reply = Artifact.store(reply)
        unsettled = ModelCall.objects.filter(pk=call.pk).exclude(state=ModelCall.State.ANSWERED)
        if not unsettled.update(**{name: getattr(call, name) for name in _SETTLED}):
            return  # the last try was committed, though the connection broke
        for model, pk in ((Run, call.run_id), (Phase, call.phase_id), (Attempt, call.attempt_id)):
            if pk:
                model.objects.filter(pk=pk).update(tokens=F("tokens") + call.tokens, cost=F("cost") + call.cost)
        _note(call, reply=call.reply.digest, tokens=call.tokens, cost=str(call.cost))
        for cap in caps(call.run, call.phase):
            if cap.spent >= cap.limit * WARNING_SHARE:
                warn(call.run, cap.name, f"The run has used {cap}.")


def set_aside(calls: QuerySet[ModelCall], why: str) -> None:
    """They stay on record and on the bill, but neither recovery nor a replay takes their replies."""
    calls.exclude(key__endswith=f"/{why}").update(key=Concat("key", Value(f"/{why}")))


def reassign(call: ModelCall, attempt: Attempt) -> None:
    """Count a stored reply towards the attempt that uses it."""
    with writing():
        for rows, sign in ((Attempt.objects.filter(calls=call), -1), (Attempt.objects.filter(pk=attempt.pk), 1)):
            rows.update(tokens=F("tokens") + sign * call.tokens, cost=F("cost") + sign * call.cost)
        ModelCall.objects.filter(pk=call.pk).update(attempt=attempt)


def abandon(call: ModelCall, error: str, *, billed: bool) -> None:
    call.state = ModelCall.State.LOST if billed else ModelCall.State.FAILED
    with writing():
        ModelCall.objects.filter(pk=call.pk).update(state=call.state, error=storable(error))
        _note(call)


def warn(run: Run, cap: str, sentence: str) -> None:
    """Announce, once a run, that a cap is near."""
    with writing():
        rows = Run.objects.filter(pk=run.pk)
        warned = rows.values_list("warned", flat=True).get()
        if cap not in warned:
            rows.update(warned=[*warned, cap])
            note(run, "budget.warned", cap=cap)
            notify(
                "budget.warned", project=run.project.name, run=run.id, title=f"{run} is near its {cap}", body=sentence
            )


def _note(call: ModelCall, **data: Any) -> None:
    actor = Actor("model", call.model, None)
    note(call.run, f"call.{call.state}", actor, key=call.key, role=str(call.role), prompt=call.prompt_id, **data)
