"""Asking a model on a run's behalf: within the budget, on record, and never twice for the same thing."""

import itertools
import json
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from runs.llm.client import PromptTooLong, ProviderError, complete
from runs.llm.messages import Completion, Message
from runs.llm.tokens import estimate_tokens, most_tokens
from runs.models import Artifact, ModelCall, Provider, Run
from runs.state import budget
from runs.state.leases import Lease
from sandbox.backends.protocol import Cancelled

Ask = Callable[[list[Message]], Completion]
RECORDED = "recorded replies"


def provider_for(run: Run, name: str | None) -> Provider:
    if run.recording_id:
        return Provider(name=name or "recording", model=RECORDED, input_price=Decimal(0), output_price=Decimal(0))
    return Provider.named(name)


def conversation(lease: Lease[Any], place: budget.Place, provider: Provider, cancelled: Callable[[], bool]) -> Ask:
    """A function that asks one turn after another; turn N has the key `place.key/N`."""
    turns = itertools.count()

    def ask(messages: list[Message]) -> Completion:
        turn = replace(place, key=f"{place.key}/{next(turns)}")
        return _already_answered(turn) or _ask(lease, turn, provider, messages, cancelled)

    return ask


def _already_answered(place: budget.Place) -> Completion | None:
    """The reply that an interrupted worker paid for."""
    call = place.run.calls.filter(key=place.key, state=ModelCall.State.ANSWERED).select_related("reply").first()
    if call is None or call.reply is None or call.reply.purged:
        return None
    if place.attempt:
        budget.reassign(call, place.attempt)
    return Completion(call.reply.text, cut_off=call.cut_off)


def _ask(
    lease: Lease[Any], place: budget.Place, provider: Provider, messages: list[Message], cancelled: Callable[[], bool]
) -> Completion:
    prompt = json.dumps(messages, ensure_ascii=False)
    reserve = partial(budget.reserve, lease, place, provider, prompt, most_tokens(messages), provider.reply_tokens)
    call = reserve(cancelled)

    def pay_again(trouble: str) -> int:
        nonlocal call
        budget.abandon(call, trouble, billed=True)
        call = reserve(cancelled)
        return call.max_tokens

    try:
        if place.run.recording:
            completion = _recorded(place.run.recording, place.key, prompt)
        else:
            completion = complete(provider.endpoint(), messages, call.max_tokens, cancelled, pay_again)
    except ProviderError as error:
        if isinstance(error, PromptTooLong) and error.paid:
            budget.set_aside(ModelCall.objects.filter(pk=call.pk), "too-long")
            budget.settle(call, provider, error.paid)
        else:
            budget.abandon(call, str(error), billed=error.billed)
        raise
    except Cancelled:
        if call.state == ModelCall.State.RESERVED:
            budget.abandon(call, "Stopped before the reply came.", billed=True)
        raise
    budget.settle(call, provider, completion)
    return completion


def _recorded(recording: Artifact, key: str, prompt: str) -> Completion:
    """A recording is a JSON object of call keys, each with `text` and optionally `cut_off`."""
    reply = json.loads(recording.text).get(key)
    if reply is None:
        raise ProviderError(f"The recording holds no reply for {key}.")
    text, cut_off = reply["text"], reply.get("cut_off", False)
    return Completion(text, estimate_tokens(prompt), estimate_tokens(text), cut_off=cut_off, estimated=True)
