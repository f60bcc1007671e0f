"""All that was found out about a change, as attempts, runs and approval requests store it."""

from itertools import islice
from typing import Any

from pydantic import BaseModel

from runs.coding.gate import Verdict
from runs.coding.proof.evidence import Evidence
from runs.coding.review import Opinion
from runs.coding.risk import Risk
from runs.coding.scoring.score import Score
from runs.coding.secrets import mask
from runs.text import storable

MOST_FAILURES = 200


class Assessment(BaseModel):
    evidence: Evidence
    score: Score
    risk: Risk
    opinions: list[Opinion] = []
    verdict: Verdict
    # Tests that pass before and after the change.
    passed_before: int = 0
    passed_after: int = 0

    def stored(self) -> dict[str, Any]:
        """Without secrets, passing tests or the output, which is kept as an artifact."""
        report = self.evidence.report
        failing = ((name, case) for name, case in report.cases.items() if case.outcome == "failed")
        short = {"cases": dict(islice(failing, MOST_FAILURES)), "output": ""}
        evidence = self.evidence.model_copy(update={"report": report.model_copy(update=short)})
        return dict(cleaned(self.model_copy(update={"evidence": evidence}).model_dump()))


def cleaned(value: Any) -> Any:
    """JSON whose text is masked and fit for either database."""
    if isinstance(value, dict):
        return {storable(name): cleaned(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [cleaned(item) for item in value]
    return storable(mask(value)) if isinstance(value, str) else value
