"""Fills the room in a prompt with the code that matters most."""

import re
from collections import defaultdict
from collections.abc import Mapping

from runs.coding.context.excerpts import LONGEST_LINE, Excerpt
from runs.coding.context.files import File, Files
from runs.coding.context.relevance import Unit, rank
from runs.coding.context.trail import Trail
from runs.coding.proof.layout import is_test_path
from sandbox.git.tree import FOLDER

# In characters. A first prompt takes a share of the code on the trail, within these bounds; each retry takes more.
_SHARE, _LEAST, _MOST = 0.25, 9_000, 40_000
# Where the failing tests call little code, so many times that much is enough.
_AROUND_CALLED = 2
_SMALL_FILE, _SMALL_TEST, _WHOLE_FORM_FILE = 2_500, 1_200, 12_000
_PER_EXCERPT, _PER_GAP = 30, 25
_NAMES_LISTED, _IMPORT_LINES = 60, 15
# So many of the best definitions are shown with their long comments and docstrings.
_FOREMOST = 3
_MOST_UNITS = 3000


def appetite(trail: Trail, attempt: int) -> int:
    """How many characters of code are worth paying for, however large the window."""
    wanted = min(_SHARE * trail.code_size, _AROUND_CALLED * trail.called_size or _MOST)
    return int(min(max(wanted, _LEAST, trail.named_size + _LEAST / 2), _MOST) * (1 + min(attempt, 4) / 2))


def choose(trail: Trail, room: int, whole_files: bool = False) -> list[Excerpt]:
    """Excerpts of at most `room` characters in all: tests first, as they stay the same from attempt to attempt."""
    packer = _Packer(trail.read, room)
    scores = rank(trail)
    ranked = sorted(scores, key=lambda unit: (-scores[unit], unit))
    foremost = [unit for unit in ranked if not is_test_path(unit.path)][:_FOREMOST]
    for unit in ranked[:_MOST_UNITS]:
        leads = scores[unit] >= 1 or unit in foremost
        small = _SMALL_TEST if is_test_path(unit.path) else _WHOLE_FORM_FILE if whole_files else _SMALL_FILE
        if not (leads and trail.read[unit.path].size <= small and packer.take_file(unit.path)):
            packer.take_unit(unit, must=scores[unit] >= 1, with_remarks=leads)
    # What room is left completes files, where they were asked for by name or little is missing.
    for path in [*trail.clues.places, *trail.found, *packer.taken]:
        if path in trail.read and (path in trail.clues.places or packer.missing(path) <= _SMALL_FILE):
            packer.take_file(path)
    paths = sorted(packer.taken, key=lambda path: (not is_test_path(path), path))
    return [Excerpt.of(path, trail.read[path].shown, packer.taken[path]) for path in paths]


def overview(files: Files, most: int = _NAMES_LISTED) -> list[str]:
    """Paths, shallowest first. Numbered siblings are given once, so that they do not drown the task's own file."""
    listed: list[str] = []
    folders = [""]
    for folder in folders:
        families: dict[str, list[str]] = defaultdict(list)
        for name, entry in files.tree.children(folder.rstrip("/")).items():
            path = folder + name + "/" * (entry.mode == FOLDER)
            if not name.startswith(".") and not files.is_hidden(path):
                families[re.sub(r"\d+", "*", path)].append(path)
        names = [paths[0] if len(paths) == 1 else family for family, paths in families.items()]
        if folder and len(listed) + len(names) > most:
            break
        listed = [path for path in listed if path != folder or not names] + names[:most]
        folders += [name for name in names if name.endswith("/")]
    return sorted(listed)


class _Packer:
    def __init__(self, read: Mapping[str, File], room: int) -> None:
        self.read, self.room = read, room
        self.taken: dict[str, set[int]] = {}

    def missing(self, path: str) -> int:
        lines = self.read[path].lines
        return self.read[path].size - sum(len(lines[number]) + 1 for number in self.taken.get(path, ()))

    def take_file(self, path: str) -> bool:
        return self.take(path, set(range(len(self.read[path].lines))))

    def take(self, path: str, numbers: set[int]) -> bool:
        lines, new = self.read[path].lines, numbers - self.taken.get(path, set())
        cost = sum(len(lines[number]) + 1 for number in new if len(lines[number]) <= LONGEST_LINE)
        cost += _PER_GAP * sum(number - 1 not in new for number in new)
        cost += 0 if path in self.taken else len(path) + _PER_EXCERPT
        if cost > self.room:
            return False
        self.room -= cost
        self.taken.setdefault(path, set()).update(new)
        return True

    def take_unit(self, unit: Unit, must: bool, with_remarks: bool) -> None:
        file = self.read[unit.path]
        frame = {piece.head for piece in file.classes if piece.start < unit.start < piece.stop}
        frame |= set(() if unit.path in self.taken else file.import_lines[:_IMPORT_LINES])
        stop, skipped = unit.stop, frozenset() if with_remarks else file.remarks
        while (
            not self.take(unit.path, frame | set(range(unit.start, stop)) - skipped) and must and stop > unit.start + 1
        ):
            frame, stop = set(), (unit.start + stop) // 2
