"""The one decision about a candidate: accept it, send it back with feedback, or ask a person. It has no effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from runs.coding.proof.evidence import Evidence
from runs.coding.review import Opinion
from runs.coding.risk import Risk
from runs.coding.scoring.score import Score

Cause = Literal["tests", "faked", "score", "review", ""]


@dataclass(frozen=True)
class Rules:
    min_score: float = 10
    # How many auditors must give a usable answer.
    min_auditors: int = 0
    trust_exit_code: bool = False
    # The run's targets are checked on its final tree, so this phase need prove nothing itself.
    proof_deferred: bool = False


class Verdict(BaseModel):
    action: Literal["accept", "retry", "ask"]
    cause: Cause = ""
    # For the builder.
    feedback: str = ""
    # For people.
    reasons: list[str] = []


def decide(evidence: Evidence, score: Score, opinions: Sequence[Opinion], risk: Risk, rules: Rules) -> Verdict:
    """What the builder can mend comes first, so that a person sees only work that is otherwise finished."""
    if evidence.verdict == "faked":
        return _retry("faked", "The pass is not real.", [evidence.feedback])
    if evidence.verdict == "failed" or evidence.still_failing or evidence.broken:
        return _retry("tests", "The tests do not pass.", [evidence.feedback, _not_installed(risk)])
    if not score.total >= rules.min_score:
        advice = "Mend the code itself: comments and configuration silence nothing."
        reason = f"The score is {score.total:g} of 10, and {rules.min_score:g} is needed."
        return _retry("score", reason, [*score.losses, advice])
    if major := [str(finding) for opinion in opinions for finding in opinion.findings if finding.severity == "major"]:
        return _retry("review", "An auditor found a major problem.", major)
    doubts = list(_doubts(evidence, opinions, risk, rules))
    return Verdict(action="ask" if doubts else "accept", reasons=doubts)


def _retry(cause: Cause, reason: str, details: Sequence[str]) -> Verdict:
    feedback = "\n".join(filter(None, dict.fromkeys([reason, *details])))
    return Verdict(action="retry", cause=cause, feedback=feedback, reasons=[reason])


def _not_installed(risk: Risk) -> str:
    if not risk.new_dependencies:
        return ""
    return (
        f"Declaring {', '.join(risk.new_dependencies)} does not install it: the environment is built from the base "
        "commit. Do without it, or hand over so that a person can add it."
    )


def _doubts(evidence: Evidence, opinions: Sequence[Opinion], risk: Risk, rules: Rules) -> Iterator[str]:
    if evidence.verdict != "proven" and not rules.proof_deferred:
        yield "The change is unproven: no test fails without it and passes with it."
    if evidence.weak and not rules.trust_exit_code:
        yield "The evidence is weak: the test command gave an exit code and no result for each test."
    yield from evidence.concerns
    answered = {opinion.auditor for opinion in opinions if not opinion.problem}
    if len(answered) < rules.min_auditors:
        yield f"{len(answered)} of the {rules.min_auditors} auditors needed gave a usable answer."
        yield from (f"Auditor {opinion.auditor}: {opinion.problem}" for opinion in opinions if opinion.problem)
    if risk.needs_person:
        yield from risk.reasons or [f"The risk is {risk.level}."]
