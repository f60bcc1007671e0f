"""A score out of 10, with the reason for each lost point."""

from collections.abc import Sequence

from pydantic import BaseModel

from runs.coding.proof.evidence import Evidence, Timing
from runs.coding.scoring.analysis import Analysis
from runs.coding.scoring.findings import Flaw

MOST_LISTED = 10


class Part(BaseModel):
    name: str
    earned: int
    possible: int
    # A part that is not measured earns nothing and is left out of the scale.
    measured: bool = True
    reasons: list[str] = []


class Score(BaseModel):
    total: float
    parts: list[Part]
    # Worth a reader's attention, but no point is lost.
    remarks: list[str] = []

    @property
    def losses(self) -> list[str]:
        lost = (part for part in self.parts if part.measured and part.earned < part.possible)
        return [f"{part.name} {part.earned}/{part.possible}: {reason}" for part in lost for reason in part.reasons]


def score(evidence: Evidence, analysis: Analysis) -> Score:
    parts = [_functionality(evidence), _quality(analysis), _performance(evidence.timing), _safety(analysis)]
    measured = [part for part in parts if part.measured]
    total = 10 * sum(part.earned for part in measured) / sum(part.possible for part in measured)
    remarks = _listed([f"Nothing imports the new module {path}." for path in analysis.orphans])
    remarks += _listed([str(flaw) for flaw in (*analysis.safety, *analysis.quality) if not flaw.cost])
    return Score(total=round(total, 1), parts=parts, remarks=remarks)


def _functionality(evidence: Evidence) -> Part:
    if evidence.verdict == "unproven":
        return _unmeasured("functionality", 4, "Nothing broke, but no test shows that the change works.")
    if evidence.verdict == "proven":
        label = ["Weaker evidence: the command gave only an exit code."] if evidence.weak else []
        return Part(name="functionality", earned=4, possible=4, reasons=label)
    if evidence.verdict == "faked":
        return Part(name="functionality", earned=0, possible=4, reasons=["The pass is not real."])
    fixed, failing, broken = len(evidence.fixed), len(evidence.still_failing), len(evidence.broken)
    reasons = [f"{failing} of {fixed + failing} target tests still fail."] if failing else []
    reasons += [f"Tests that passed before and no longer do: {broken}."] if broken else []
    earned = 4 * fixed // (fixed + failing) if failing and not broken else 0
    return Part(name="functionality", earned=earned, possible=4, reasons=reasons or ["The tests did not pass."])


def _quality(analysis: Analysis) -> Part:
    if not analysis.python:
        return _unmeasured("quality", 2, "The patch writes no Python, which is all that ruff reads.")
    return _deducted("quality", 2, analysis.quality)


def _performance(timing: Timing | None) -> Part:
    if timing is None:
        return _unmeasured("performance", 2, "No CPU time could be compared with the base.")
    if not timing.slower:
        return Part(name="performance", earned=2, possible=2)
    reason = f"CPU time rose from {timing.base:.2f} s to {timing.patch:.2f} s, confirmed by measuring again."
    return Part(name="performance", earned=int(timing.patch < 3 * timing.base), possible=2, reasons=[reason])


def _safety(analysis: Analysis) -> Part:
    if analysis.python:
        return _deducted("safety", 2, analysis.safety)
    part = _deducted("safety", 1, analysis.safety)
    part.reasons = part.reasons or ["Only secrets were looked for: bandit reads only Python, so its point is left out."]
    return part


def _deducted(name: str, possible: int, flaws: Sequence[Flaw]) -> Part:
    earned = max(0, possible - sum(flaw.cost for flaw in flaws))
    return Part(name=name, earned=earned, possible=possible, reasons=_listed([str(f) for f in flaws if f.cost]))


def _unmeasured(name: str, possible: int, reason: str) -> Part:
    return Part(name=name, earned=0, possible=possible, measured=False, reasons=[reason])


def _listed(lines: list[str]) -> list[str]:
    return lines[:MOST_LISTED] + ([f"And {len(lines) - MOST_LISTED} more."] if len(lines) > MOST_LISTED else [])
