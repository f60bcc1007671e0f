"""What a step can conclude. Steps change no state; the engine turns their outcomes into transitions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from runs.models import Run
from runs.specs.plans import PhaseSpec


@dataclass(frozen=True)
class Next:
    """Go on to a stage. The fields are the run's; the facts go on the ledger."""

    event: str
    stage: Run.Stage
    fields: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Planned:
    phases: Sequence[PhaseSpec]
    model: str


@dataclass(frozen=True)
class Ask:
    """Wait for a person. The step runs again once they approve, and must then find the approval by its facts."""

    kind: str
    title: str
    reasons: list[str]
    facts: dict[str, Any]
    details: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rework:
    """Send the result back to the builder, as one more phase."""

    feedback: str
    failing: Sequence[str] = ()
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Later:
    """Run the step again after a while, holding no worker meanwhile."""

    seconds: float


@dataclass(frozen=True)
class Hold:
    """Wait until a person has cleared something up and resumes the run."""

    reason: str
    detail: str


@dataclass(frozen=True)
class Fail:
    reason: str
    detail: str


@dataclass(frozen=True)
class Done:
    commit: str
    detail: str


Outcome = Next | Planned | Ask | Rework | Later | Hold | Fail | Done
