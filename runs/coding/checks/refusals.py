"""Why a patch may not be written. A check is a function from a submission to sentences for the builder."""

from collections.abc import Callable, Iterable

from runs.coding.checks.claims import unkept_claims
from runs.coding.checks.clashes import clashing_paths, hidden_modules
from runs.coding.checks.copies import near_copies
from runs.coding.checks.imports import missing_imports
from runs.coding.checks.leaks import leaked_secrets
from runs.coding.checks.links import unsafe_links
from runs.coding.checks.names import unfit_names
from runs.coding.checks.placeholders import placeholders
from runs.coding.checks.roots import doubled_roots
from runs.coding.checks.scope import out_of_scope
from runs.coding.checks.size import wrong_size
from runs.coding.checks.stubs import stubs
from runs.coding.checks.submission import Submission
from runs.coding.checks.syntax import syntax_errors
from runs.coding.secrets import mask

__all__ = ["Submission", "refusals"]

Check = Callable[[Submission], Iterable[str]]

MOST_SHOWN = 20

# Each stage relies on those before it: a bounded patch, then sound names, then files in sound places.
STAGES: list[list[Check]] = [
    [wrong_size],
    [unfit_names],
    [
        out_of_scope,
        unsafe_links,
        clashing_paths,
        hidden_modules,
        doubled_roots,
    ],
    [
        syntax_errors,
        placeholders,
        stubs,
        missing_imports,
        leaked_secrets,
        near_copies,
        unkept_claims,
    ],
]


def refusals(submission: Submission) -> list[str]:
    for stage in STAGES:
        if found := list(dict.fromkeys(sentence for check in stage for sentence in check(submission))):
            more = [f"There are {len(found) - MOST_SHOWN} more refusals."] if len(found) > MOST_SHOWN else []
            return [mask(sentence) for sentence in found[:MOST_SHOWN]] + more
    return []
