"""A patch, as the reply that a builder would send for it."""

from collections.abc import Mapping
from difflib import SequenceMatcher

from tests.support.repos import edit


def reply(base: Mapping[str, str], patch: Mapping[str, str | None]) -> str:
    return "\n".join(_edits(path, base.get(path, ""), text) for path, text in patch.items())


def _edits(path: str, old: str, new: str | None) -> str:
    if new is None:
        return f"DELETE: {path}\n"
    if not old.strip():
        return edit(path, "", "".join(_lines(new)))
    context = 3
    while not (hunks := _hunks(_lines(old), _lines(new), context)) and context < len(old):
        context *= 2
    return "".join(edit(path, *hunk) for hunk in hunks)


def _hunks(old: list[str], new: list[str], context: int) -> list[tuple[str, str]]:
    """None at all if, with this much context, any would match in two places when its turn comes."""
    hunks = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(context):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        search, text = "".join(old[old_start:old_end]), "".join(new[:new_start] + old[old_start:])
        if text.find(search) != text.rfind(search):
            return []
        hunks.append((search, "".join(new[new_start:new_end])))
    return hunks


def _lines(text: str) -> list[str]:
    return [line + "\n" for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n")] if text else []
