"""Where policy names a reflector, a model words the lessons that a run has taught."""

from contextlib import suppress

from approvals.ledger.actors import Actor
from runs.coding.context.excerpts import characters
from runs.coding.prompts.render import render
from runs.learning import patterns
from runs.llm.client import ProviderError
from runs.llm.messages import Message
from runs.models import ModelCall, Pattern
from runs.state.budget import BudgetExhausted, Place
from runs.work.assessment import cleaned
from runs.work.workbench import Workbench
from sandbox.backends.protocol import Cancelled

MOST_A_RUN = 10


def reflect(bench: Workbench) -> None:
    """If the model or the budget gives out, the lessons keep the words that they have."""
    run, lease = bench.run, bench.lease
    assert lease
    unworded = run.patterns.filter(state=Pattern.State.ACTIVE, worded_by="").exclude(kind=Pattern.Kind.COMMENT)
    with suppress(ProviderError, BudgetExhausted, Cancelled):
        provider = bench.provider(run.policy.reflector)
        for pattern in unworded.order_by("id")[:MOST_A_RUN]:
            bench.doing(f"Asking {provider.model} to word a lesson")
            place = Place(run, ModelCall.Role.REFLECTOR, f"reflect/{pattern.pk}/{pattern.kind}")
            prompt = render("reflect", goal=cleaned(run.title), lesson=pattern.lesson)
            reply = bench.conversation(place, provider)([Message(role="user", content=prompt)])
            lesson = cleaned(reply.text).strip()[: characters(run.policy.lesson_tokens)]
            with lease.writing():
                if lesson and not reply.cut_off and (same := unworded.filter(pk=pattern.pk, kind=pattern.kind).first()):
                    actor = Actor("model", provider.model, None)
                    patterns.alter(same, "worded", actor, run.id, lesson=lesson, worded_by=provider.model)
