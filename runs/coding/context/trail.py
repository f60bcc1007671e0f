"""The files worth reading for a task: those on the trail from its tests, and a search only where that gives out."""

import heapq
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from runs.coding.context.clues import Clues, terms
from runs.coding.context.files import WORD, File, Files
from runs.coding.context.imports import imported, subjects
from runs.coding.context.outline import walk
from runs.coding.edits.names import file_names
from runs.coding.proof.layout import is_test_path

_MOST_FILES, _MOST_CHARACTERS = 80, 1_500_000
_SEARCH_WORDS, _SEARCH_FILES = 24, 6
_AROUND_PLACE, _PER_LINE = 2_000, 100
_GENERATED = re.compile(r"(?:^|/)(?:node_modules|vendor|dist)/|[.-]lock(?:\.\w+)?$|\.min\.|\.(?:map|svg|po|csv)$")


class Trail:
    def __init__(self, files: Files, clues: Clues) -> None:
        self.files, self.clues = files, clues
        self.read: dict[str, File] = {}
        # Files that were found by name or by search, with the lines that matched.
        self.found: dict[str, list[int]] = {}
        self._characters = 0
        self._wanted = set(WORD.findall(clues.goal))
        for test in clues.tests:
            if (file := files.get(test.path)) and test.piece:
                self._wanted |= file.words(test.piece.start, test.piece.stop)
        tests = [test.path for test in clues.tests if test.path]
        frames = [frame.path for test in clues.tests for frame in test.frames]
        called = sorted(clues.suspects, key=lambda path: -max(clues.suspects[path].values()))[: _MOST_FILES // 2]
        self._follow(
            [*tests, *frames, *clues.places, *called, *(path for test in tests for path in subjects(files, test))]
        )
        self._find_named()
        # A goal that names a file which does not exist, and has a test for it, asks for that file and no other.
        if not self.code_size and not (tests and file_names(clues.goal)):
            self._search()
        self._follow(list(self.found))

    @property
    def code_size(self) -> int:
        return sum(file.size for path, file in self.read.items() if not is_test_path(path))

    @property
    def named_size(self) -> int:
        """Of the named files. One that earlier attempts only point into counts for the surroundings of those lines."""
        by_goal, size = {path for path, _ in self.files.named_in(self.clues.goal)}, 0
        for path, lines in self.clues.places.items():
            if file := self.read.get(path):
                is_whole = path in by_goal or not (lines or is_test_path(path))
                size += file.size if is_whole else min(file.size, _AROUND_PLACE + _PER_LINE * len(lines))
        return size

    @property
    def called_size(self) -> int:
        """Of the functions that the failing tests were seen to call. Zero where they were not traced."""
        size = 0
        for path, lines in self.clues.suspects.items():
            if (file := self.read.get(path)) and not is_test_path(path):
                for piece in walk(file.pieces):
                    if piece.kind == "function" and any(piece.start <= line < piece.stop for line in lines):
                        size += sum(map(len, file.lines[piece.start : piece.stop]))
        return size

    def _follow(self, starts: list[str]) -> None:
        """Nearest first. An import of a name that the tests or the goal use counts as a short step."""
        queue = [(0, order, path) for order, path in enumerate(dict.fromkeys(starts))]
        while queue:
            distance, _, path = heapq.heappop(queue)
            if distance and (len(self.read) >= _MOST_FILES or self._characters > _MOST_CHARACTERS):
                break
            if path in self.read or not (file := self.files.get(path)):
                continue
            self.read[path] = file
            self._characters += file.size
            for other, names in imported(self.files, path, file):
                heapq.heappush(queue, (distance + (1 if names & self._wanted else 3), len(queue), other))

    def _find_named(self) -> None:
        """Files that the goal calls by the end of their path alone."""
        known = [f"/{path}" for path in self.read]
        names = {f"/{name}" for name in file_names(self.clues.goal)}
        if endings := tuple(name for name in names if not any(path.endswith(name) for path in known)):
            paths = [path for path in self.files.tree.entries if path.endswith(endings) and path in self.files]
            self.found |= {path: [] for path in paths[:3]}

    def _search(self) -> None:
        """Ranks files by the rare words of the goal and the tests that their text or their path holds."""
        goal = terms(self.clues.goal)
        words = sorted((word for word in self._wanted if terms(word)), key=lambda word: (-len(word), word))
        wanted = set(words[:_SEARCH_WORDS])
        stems, sought = (
            set(sorted(goal, key=lambda term: (-len(term), term))[:_SEARCH_WORDS]),
            goal | terms(" ".join(wanted)),
        )
        holders: dict[str, set[str]] = defaultdict(set)
        lines: dict[str, list[int]] = defaultdict(list)
        for match in self.files.grep(wanted | stems | {stem.title() for stem in stems}):
            if terms_there := terms(match.text[:500]) & sought:
                lines[match.path].append(match.line - 1)
                for term in terms_there:
                    holders[term].add(match.path)
        for path in self.files.paths():
            for term in terms(PurePosixPath(path).stem) & goal:
                holders[f"/{term}"].add(path)
        scores: Counter[str] = Counter()
        for paths in holders.values():
            scores.update({path: 1000 // len(paths) // (1 + is_test_path(path)) for path in sorted(paths)})
        ranked = [(path, score) for path, score in scores.most_common() if not _GENERATED.search(path)]
        best = [path for path, score in ranked[:_SEARCH_FILES] if 3 * score >= max(ranked[0][1], 300)]
        self.found |= {path: lines[path] for path in best}
