"""What a repository's own checks say about a commit. They come as check runs and, the older way, as statuses."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from runs.delivery.github.client import CONTEXT, GitHub
from sandbox.services import ServiceError

# "stalled" is no fault of the change: cancelled, stale, or waiting for someone's leave to run.
State = Literal["passed", "failed", "pending", "stalled"]
_STATES: dict[str | None, State] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "failure": "failed",
    "timed_out": "failed",
    "error": "failed",
    "pending": "pending",
    None: "pending",
}
MOST_CHARACTERS, MOST_ANNOTATIONS, LOG_LINES = 3000, 10, 40
_LOG_NOISE = re.compile(r"^\S+Z |\x1b\[[\d;]*m", re.MULTILINE)


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    summary: str
    run: dict[str, Any] | None = None


def checks_of(github: GitHub, commit: str) -> list[Check]:
    found = [
        Check(each["context"], _STATES.get(each["state"], "stalled"), each.get("description") or "")
        for each in github.statuses(commit)
        if each["context"].lower() != CONTEXT
    ]
    for run in github.pages(f"/commits/{commit}/check-runs", "check_runs"):
        summary = "\n".join(filter(None, (run["output"].get(part) for part in ("title", "summary", "text"))))
        found.append(Check(run["name"], _STATES.get(run["conclusion"], "stalled"), summary, run))
    return found


def account(github: GitHub, check: Check) -> str:
    """Why it failed, from its summary, its annotations and, on GitHub Actions, its log up to the error."""
    parts = [check.summary[:MOST_CHARACTERS]]
    if run := check.run:
        with suppress(ServiceError):  # the token may not reach these, and logs expire
            if run["output"].get("annotations_count"):
                notes = islice(github.pages(f"/check-runs/{run['id']}/annotations"), MOST_ANNOTATIONS)
                parts += [f"{each['path']}:{each['start_line']}: {(each['message'] or '')[:300]}" for each in notes]
            if (run.get("app") or {}).get("slug") == "github-actions":
                log = github.call("GET", f"{github.path}/actions/jobs/{run['id']}/logs", follow_redirects=True).text
                lines = log.partition("##[error]")[0].rsplit("\n", LOG_LINES)[-LOG_LINES:]
                parts.append(_LOG_NOISE.sub("", "\n".join(lines))[-MOST_CHARACTERS:])
    return "\n".join(filter(None, parts))
