"""The files that a reply's prose says it changed."""

import re
from collections.abc import Sequence

from runs.coding.edits.names import Exists, file_names

_DONE = r"(?:updated|changed|modified|edited|created|added|rewrote|rewritten|deleted|removed)"
_PATH = r"[`*]*[\w./-]+\.[A-Za-z]\w*[`*]*"
_PATHS = rf"({_PATH}(?:(?:, and|,| and) {_PATH})*)"
# A false claim blocks an honest patch, so only plain statements count, never advice or a path in passing.
_CLAIMS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:^[-*\d. ]*|\b(?:I|we|I've|we've|and) )(?:have )?(?:also )?{_DONE}:? (?:(?:the|a|new|files?|both) )*"
        rf"{_PATHS}(?! (?:from|import|reference|entry))(?![\w'(/])",
        rf"(?:^[-*\d. ]*|\b(?:I|we|I've|we've|and) )(?:have )?(?:also )?added (?:\w+ ){{0,3}}tests? (?:to|in) {_PATHS}",
        rf"^[-*\d. ]*{_PATHS} (?:has|have) (?:also )?been {_DONE}",
        rf"^\W*(?:files {_DONE}|{_DONE} files)\W+{_PATHS}",
    )
]
_HEDGE = re.compile(r"(?i)\b(?:not|never|if|would|could|should|earlier|previous(?:ly)?|last attempt)\b|n't")


def claimed_paths(prose: Sequence[str], exists: Exists, changed: Sequence[str]) -> list[str]:
    """A file called by the end of its path is given by the whole of it."""
    sentences = [sentence[:500] for line in prose for sentence in line.split(". ")]
    lists = [found for s in sentences if not _HEDGE.search(s) for claim in _CLAIMS for found in claim.findall(s)]
    names = [name.strip("`*").removeprefix("./") for found in lists for name in re.findall(_PATH, found)]
    paths = [next((path for path in changed if f"/{path}".endswith(f"/{name}")), name) for name in names]
    return [path for path in dict.fromkeys(paths) if path in changed or exists(path) or file_names(path)]
