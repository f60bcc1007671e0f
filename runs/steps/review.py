"""Auditor models read a passing candidate, side by side."""

from dataclasses import replace

from runs.coding.proof.evidence import Evidence
from runs.coding.review import Opinion, auditor_messages, parse_findings
from runs.llm.client import ProviderError
from runs.models import ModelCall
from runs.state.budget import BudgetExhausted, Place
from runs.threads import side_by_side
from runs.work.briefing import window
from runs.work.workbench import Workbench


def review(bench: Workbench, place: Place, goal: str, diff: str, evidence: Evidence) -> list[Opinion]:
    def opinion(name: str) -> Opinion:
        try:
            provider = bench.provider(name)
            ask = bench.conversation(replace(place, role=ModelCall.Role.AUDITOR, key=f"{place.key}/{name}"), provider)
            reply = ask(auditor_messages(goal, diff, evidence, window(bench, provider)))
            if reply.cut_off:
                raise ValueError("Its reply was cut off.")
            return Opinion(auditor=name, findings=parse_findings(reply.text))
        except (ProviderError, BudgetExhausted, ValueError) as error:
            return Opinion(auditor=name, findings=[], problem=str(error))

    bench.doing("Waiting for the auditors")
    return side_by_side(opinion, list(dict.fromkeys(bench.policy.auditors)))
