"""Taking secrets and hidden tests out of text that a person wrote, or that leaves the platform."""

import re
from collections.abc import Callable
from functools import lru_cache

from runs.coding.proof.layout import hidden_files
from runs.coding.secrets import mask
from runs.models import Run
from runs.text import storable
from runs.work import mirrors
from sandbox.git.tree import Tree

WITHHELD = "[hidden test]"
# A shorter line, like an import, is no more a hidden test's than any other file's.
SHORTEST = 10
_ORDINARY = re.compile(r"import |from \S+ import |@|if __name__")
_TELLING = re.compile(r"(?:assert |(?:async )?def )?(.*?)(?:\((?:self)?\):)?")


def screen_for(run: Run) -> Callable[[str], str]:
    """By the run's own policy and by today's. Raises RepositoryError where the hidden tests cannot be read."""
    patterns = {tuple(policy.hidden_tests) for policy in (run.policy, run.project.version.policy)} - {()}
    lines: list[str] = []
    if patterns and run.base:
        tree = mirrors.tree_of(run, mirrors.repository_of(run.project), run.base)
        lines = sorted({line for each in patterns for line in _lines(tree, each)}, key=len, reverse=True)

    def screen(text: str) -> str:
        text = mask(text)
        for line in lines:
            text = text.replace(line, WITHHELD)
        return storable(text)

    return screen


@lru_cache(maxsize=16)
def _lines(tree: Tree, patterns: tuple[str, ...]) -> set[str]:
    texts = (mask((tree.read(path) or b"").decode(errors="replace")) for path in hidden_files(tree, patterns))
    lines = (line.strip() for text in texts for line in text.splitlines())
    cores = (_TELLING.fullmatch(line) for line in lines if not _ORDINARY.match(line))
    return {core[1] for core in cores if core and len(core[1]) >= SHORTEST}
