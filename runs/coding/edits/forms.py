"""The things that a builder's reply can hold."""

from dataclasses import dataclass, field


class EditError(Exception):
    """The reply cannot be applied. The message tells the model why, and what to send."""


@dataclass(frozen=True)
class Replace:
    """SEARCH and REPLACE. Which `=======` line of the body divides them depends on the file."""

    path: str
    body: list[str]
    # How many `=======` lines belong to the SEARCH, where that is known.
    dividers_before: int | None = None


@dataclass(frozen=True)
class Hunk:
    """Part of a unified diff, each line with its mark."""

    path: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Block:
    """A code fence: a whole file, part of one, or just an illustration."""

    path: str
    lines: list[str]
    language: str = ""
    # The path was given as the block's name, not merely mentioned in the sentence before it.
    named: bool = True


@dataclass(frozen=True)
class Delete:
    path: str


Edit = Replace | Hunk | Block | Delete


@dataclass
class Reply:
    edits: list[Edit] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    finds: list[str] = field(default_factory=list)
    handover: str = ""
    prose: list[str] = field(default_factory=list)
