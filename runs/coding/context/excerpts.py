"""Lines of a file, set out for a prompt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from runs.coding.prompts.render import fenced

LONGEST_LINE = 2000
GAP = re.compile(r"\s*\[lines (\d{1,9})-(\d{1,9}) not shown\]\s*")


@dataclass(frozen=True)
class Excerpt:
    path: str
    lines: Sequence[str]
    numbers: frozenset[int]

    @classmethod
    def of(cls, path: str, lines: Sequence[str], numbers: Iterable[int]) -> "Excerpt":
        return cls(path, lines, frozenset(n for n in numbers if n < len(lines) and len(lines[n]) <= LONGEST_LINE))

    @property
    def is_whole(self) -> bool:
        return len(self.numbers) == len(self.lines)

    def __str__(self) -> str:
        """A whole file looks just as a reply should give it: weak models copy the form that they see."""
        rows: list[str] = []
        reached = 0
        for number in [*sorted(self.numbers), len(self.lines)]:
            gap = self.lines[reached:number]
            if len(gap) <= 2 and not "".join(gap).strip():
                rows += gap
            else:
                rows.append(f"[lines {reached + 1}-{number} not shown]")
            rows += self.lines[number : number + 1]
            reached = number + 1
        return f"{self.path}{'' if self.is_whole else ' (excerpt)'}\n" + fenced("\n".join(rows))


def clipped(text: str, characters: int) -> str:
    """The start and the end of a text that is too long."""
    half = max(characters, 0) // 2
    return text if len(text) <= characters else f"{text[:half]}\n[...]\n{text[len(text) - half :]}"


def characters(tokens: int) -> int:
    """How much text surely fits in so many tokens."""
    return tokens * 3
