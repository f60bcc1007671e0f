"""What an auditor is asked, and how its answer is read."""

import json
import re
from typing import Literal

from pydantic import BaseModel

from runs.coding.prompts.render import render
from runs.coding.proof.evidence import Evidence
from runs.coding.replies import without_reasoning
from runs.coding.secrets import mask
from runs.llm.messages import Message
from runs.llm.tokens import estimate_tokens
from runs.text import storable

MOST_FINDINGS = 20
MOST_LISTS = 50

_FINDINGS = re.compile(r'(?<!\\)"findings"\s*:\s*')
# Any other word, such as "critical", is taken for major.
_MINOR = ("minor", "low", "nit", "info")


class Finding(BaseModel):
    severity: Literal["minor", "major"]
    path: str = ""
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class Opinion(BaseModel):
    auditor: str
    findings: list[Finding] = []
    # Why there is no usable answer. Such an opinion never counts as approval.
    problem: str = ""


class DiffTooLargeError(ValueError):
    """An auditor that saw part of a diff has not approved it, so none is cut to fit."""


def auditor_messages(goal: str, diff: str, evidence: Evidence, window: int) -> list[Message]:
    """Tests are counted, not named: findings go to the builder, who must learn nothing of the hidden ones."""
    rules, question = render("auditor"), render("audit", goal=mask(goal), diff=mask(diff), evidence=evidence)
    if (tokens := estimate_tokens(rules + question)) > window:
        raise DiffTooLargeError(
            f"The change needs about {tokens} tokens and the auditor's window holds {window}. "
            "Use an auditor with a larger window, or split the goal."
        )
    return [{"role": "system", "content": rules}, {"role": "user", "content": question}]


def parse_findings(reply: str) -> list[Finding]:
    """Reads every list of findings in the reply, so that an empty one quoted from the diff cannot hide the real one."""
    text = without_reasoning(reply)
    starts = [key.end() for key in _FINDINGS.finditer(text)]
    if not 0 < len(starts) <= MOST_LISTS:
        raise ValueError('The reply is not one JSON object with "findings".')
    read = [finding for start in starts for finding in _findings_at(text, start)]
    findings = sorted(filter(None, read), key=lambda finding: finding.severity != "major")
    if None in read and not any(finding.severity == "major" for finding in findings):
        raise ValueError('"findings" is not a list of objects that each have a severity and a message.')
    return findings[:MOST_FINDINGS]


def _findings_at(text: str, start: int) -> list[Finding | None]:
    """None stands for whatever could not be read."""
    try:
        items, _ = json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        return [None]
    return [_finding(item) for item in items] if isinstance(items, list) else [None]


def _finding(item: object) -> Finding | None:
    match item:
        case {"severity": str(severity), "message": str(message), **rest}:
            return Finding(
                severity="minor" if severity.strip().lower() in _MINOR else "major",
                path=mask(storable(str(rest.get("path") or "")))[:300],
                message=mask(storable(message))[:2000],
            )
    return None
