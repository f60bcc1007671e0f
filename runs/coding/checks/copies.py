"""A model that cannot mend a file writes file_v2 beside it."""

import re
from collections import Counter
from collections.abc import Iterator

from runs.coding.checks.source import ChangedFile, Version
from runs.coding.checks.submission import Submission
from runs.coding.proof.layout import hidden_matcher

SHORTEST = 30
LIKENESS = 0.8

# Files that are alike by nature.
_REPETITIVE = re.compile(
    r"(?i)(?:^|/)(?:licen[cs]e|copying|notice|(?:migrations|locales?|i18n|translations|\.github)/)"
    r"|\.(?:json|ya?ml|toml|lock|txt|csv|po|pot|svg|xml|snap|pyi)$"
)
# Licence headers, imports and lone brackets make unrelated files look alike.
_BOILERPLATE = re.compile(r"#|//|/?\*|import |from \S+ import |\W*$")


def near_copies(submission: Submission) -> Iterator[str]:
    new = {file: lines for file in submission.written if _could_be_copy(file) and len(lines := _own(file.after)) >= 10}
    probes = {file: _probes(lines) for file, lines in new.items()}
    is_hidden = hidden_matcher(submission.hidden_tests)
    hits = submission.base.grep({probe for some in probes.values() for probe in some})
    hits = [hit for hit in hits if not is_hidden(hit.path)]
    for file, lines in new.items():
        votes = Counter(hit.path for hit in hits if any(probe in hit.text for probe in probes[file]))
        for path, _ in votes.most_common(5):
            # As the patch leaves it: code that moved is not copied.
            other = Version(path, submission.read(path) or b"")
            theirs = _own(other)
            likeness = (lines & theirs).total() / max(lines.total(), theirs.total())
            if likeness >= LIKENESS and len(other.text.splitlines()) >= SHORTEST:
                yield f"{file.path} is a near-copy of {path} ({likeness:.0%} the same). Edit or import that file."
                break


def _could_be_copy(file: ChangedFile) -> bool:
    return file.is_new and not (file.is_fixture or _REPETITIVE.search(file.path) or b"\0" in file.after.content)


def _own(version: Version) -> Counter[str]:
    return Counter({line: count for line, count in version.tally.items() if not _BOILERPLATE.match(line)})


def _probes(lines: Counter[str]) -> list[str]:
    """The longest line of each of six stretches, so that git finds the candidates and no other file is read here."""
    ordered, step = list(lines), -(-len(lines) // 6)
    return [max(ordered[start : start + step], key=len)[:60] for start in range(0, len(ordered), step)]
