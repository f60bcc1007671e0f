"""How likely each definition is to matter, found by following names outwards from the failing tests."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runs.coding.context.clues import Clues, Suspects, Test, terms
from runs.coding.context.files import WORD, File
from runs.coding.context.outline import Piece, outline, walk
from runs.coding.context.trail import Trail
from runs.coding.proof.layout import is_test_path

# What is left of a score after one step from a use to its definition, and the least that is followed further.
_STEP, _FAINT = 0.7, 0.01
_LONGEST_UNIT = 120
_TESTS_SHOWN = 3
_PROSE, _PASSAGE = (".md", ".rst", ".txt", ".adoc"), 30


class Unit(NamedTuple):
    """Lines that are shown together or not at all: a function, a statement, or a class up to its first member."""

    path: str
    start: int
    stop: int


class Graph:
    def __init__(self, read: Mapping[str, File]) -> None:
        self.read = read
        self.units: dict[str, list[Unit]] = defaultdict(list)
        self.names: dict[Unit, str] = {}
        self.definitions: dict[str, list[Unit]] = defaultdict(list)
        # Links that no name shows: a class to its special methods, one part of a long function to the next.
        self.implied: dict[Unit, list[tuple[Unit, float]]] = defaultdict(list)
        self.rest: dict[Unit, list[Unit]] = {}
        self._edges: dict[Unit, list[tuple[Unit, float]]] = {}
        for path, file in read.items():
            self._add(path, _passages(file) if path.endswith(_PROSE) else file.pieces, None)

    def at(self, path: str, line: int) -> list[Unit]:
        return [unit for unit in self.units.get(path, ()) if unit.start <= line < unit.stop]

    def words(self, unit: Unit) -> frozenset[str]:
        return self.read[unit.path].words(unit.start, unit.stop)

    def meaning(self, word: str, path: str) -> list[tuple[Unit, float]]:
        """The definitions that a word in this file may refer to. The more there are, the less each is meant."""
        units = self.definitions.get(word, [])[:50]
        units = [unit for unit in units if is_test_path(path) or unit.path == path or not is_test_path(unit.path)]
        here = sum(unit.path == path for unit in units)
        return [(unit, (here if unit.path == path else len(units)) ** -0.5) for unit in units]

    def spread(self, starts: Iterable[tuple[Unit, float]]) -> dict[Unit, float]:
        """Each unit's score by the best way to it."""
        queue, reached = sorted((-score, unit) for unit, score in starts), {}
        while queue:
            cost, unit = heapq.heappop(queue)
            if unit not in reached and -cost >= _FAINT:
                reached[unit] = -cost
                for other, weight in self._leads(unit):
                    heapq.heappush(queue, (cost * weight, other))
        return reached

    def _leads(self, unit: Unit) -> list[tuple[Unit, float]]:
        if unit not in self._edges:
            meant = (pair for word in self.words(unit) - {self.names[unit]} for pair in self.meaning(word, unit.path))
            self._edges[unit] = [(other, _STEP * weight) for other, weight in meant] + self.implied[unit]
        return self._edges[unit]

    def _add(self, path: str, pieces: Sequence[Piece], owner: Unit | None) -> None:
        for piece in pieces:
            members = [child for child in piece.children if child.is_definition]
            stop = members[0].start if members else piece.stop
            parts = [Unit(path, n, min(n + _LONGEST_UNIT, stop)) for n in range(piece.start, stop, _LONGEST_UNIT)]
            self.units[path] += parts
            self.names |= dict.fromkeys(parts, piece.name)
            self.rest[parts[0]] = parts[1:]
            self.implied[parts[0]] += [(part, 0.95) for part in parts[1:]]
            for name in self._names_given(path, piece, stop):
                self.definitions[name].append(parts[0])
            if owner:
                special = piece.name.startswith("__") or piece.name in ("constructor", "setUp", "setup_method")
                self.implied[owner].append((parts[0], 0.6 if special else 0.1))
                self.implied[parts[0]].append((owner, 0.3))
            self._add(path, [child for child in piece.children if child.start >= stop], parts[0])

    def _names_given(self, path: str, piece: Piece, stop: int) -> list[str]:
        lines = self.read[path].lines[piece.start : stop]
        if piece.kind == "import":
            return re.findall(r"\bas (\w+)", " ".join(lines))
        if piece.kind == "other":
            return [inner.name for inner in walk(_nested(lines)) if inner.name]
        return [piece.name, *(child.name for child in piece.children if child.name and child.start < stop)]


def _passages(file: File) -> list[Piece]:
    return [Piece("other", "", n, n, min(n + _PASSAGE, len(file.lines))) for n in range(0, len(file.lines), _PASSAGE)]


def _nested(lines: Sequence[str]) -> list[Piece]:
    """What an `if` or a `try` at the top of a file defines."""
    return outline([line for line in lines if line.startswith((" ", "\t"))])


def rank(trail: Trail) -> dict[Unit, float]:
    """Scores of 1 and more are for what must be shown; lower ones share the room that is left."""
    graph, clues = Graph(trail.read), trail.clues
    scores: dict[Unit, float] = defaultdict(float)
    suspicion = _suspicion(graph, clues)
    for test in clues.tests:
        for unit, score in graph.spread(_starts(graph, test, suspicion)).items():
            # A fault lies on the way of every test that it breaks.
            scores[unit] += math.sqrt(score) / len(clues.tests)
    pointed = [*_pointed_at(graph, clues.places, 0.9), *_pointed_at(graph, trail.found, 0.5), *_spoken_of(graph, clues)]
    for unit, score in graph.spread(pointed).items():
        scores[unit] += score / 2
    if clues.suspects:
        scores = _with_calls(graph, clues.suspects, scores)
    for unit in scores:
        scores[unit] = min(scores[unit], 0.99) * (0.4 if is_test_path(unit.path) else 1)
    for number, test in enumerate(clues.tests[:_TESTS_SHOWN]):
        for unit in [*_own_units(graph, test), *(u for f in test.frames[-2:] for u in graph.at(f.path, f.line - 1))]:
            scores[unit] = max(scores[unit], 1 if number == 0 else 0.6)
    for path, lines in clues.places.items():
        scores |= {unit: 1 for line in lines for unit in graph.at(path, line)}
    # Where even one definition is too long for the room, the very lines that failed still fit.
    for frame in clues.tests[0].frames[-2:] if clues.tests else ():
        for unit in graph.at(frame.path, frame.line - 1):
            scores[Unit(unit.path, max(unit.start, frame.line - 4), min(unit.stop, frame.line + 2))] = 2
    return scores


def _with_calls(graph: Graph, suspects: Suspects, scores: Mapping[Unit, float]) -> dict[Unit, float]:
    """What was seen to run counts for more than what names suggest, which still finds constants and missed calls."""
    called: dict[Unit, float] = defaultdict(float)
    for path, lines in suspects.items():
        for line, suspicion in lines.items():
            for unit in graph.at(path, line):
                for part in [unit, *graph.rest.get(unit, ())]:
                    called[part] = max(called[part], suspicion)
    return defaultdict(float, {unit: 0.7 * called[unit] + 0.3 * scores.get(unit, 0) for unit in [*scores, *called]})


def _suspicion(graph: Graph, clues: Clues) -> dict[str, float]:
    """For each word of the failing tests' files, how far it is peculiar to the tests that fail."""
    failing: Counter[str] = Counter()
    everywhere: Counter[str] = Counter()
    for path in {test.path for test in clues.tests}:
        for unit in graph.units.get(path, ()):
            if graph.names[unit].lower().startswith("test"):
                everywhere.update(graph.words(unit))
                failing.update(graph.words(unit) if graph.names[unit] in clues.failing else ())
    return {word: (count / everywhere[word]) ** 0.3 for word, count in failing.items()}


def _starts(graph: Graph, test: Test, suspicion: Mapping[str, float]) -> Iterator[tuple[Unit, float]]:
    own = _own_units(graph, test)
    for unit in own:
        yield from ((other, weight) for other, weight in graph.implied[unit])
        for word in graph.words(unit) - {graph.names[unit]}:
            yield from ((other, weight * suspicion.get(word, 1)) for other, weight in graph.meaning(word, test.path))
    # Only its name says which class an inherited test is run for.
    for word in WORD.findall(test.name.removeprefix(test.path)):
        yield from ((other, weight) for other, weight in graph.meaning(word, test.path) if other not in own)
    for frame in test.frames:
        yield from ((unit, 1) for unit in graph.at(frame.path, frame.line - 1) if unit not in own)


def _own_units(graph: Graph, test: Test) -> list[Unit]:
    units, piece = graph.units.get(test.path, []), test.piece
    if piece is None or piece.kind == "import":
        return units[:12]
    return [unit for unit in units if piece.start <= unit.start < piece.stop]


def _pointed_at(graph: Graph, places: Mapping[str, Sequence[int]], score: float) -> Iterator[tuple[Unit, float]]:
    for path, lines in places.items():
        yield from ((unit, score / 2) for unit in graph.units.get(path, ()))
        yield from ((unit, score) for line in lines for unit in graph.at(path, line))


def _spoken_of(graph: Graph, clues: Clues) -> Iterator[tuple[Unit, float]]:
    """Definitions that the goal or the failing tests' names speak of, exactly or in other words."""
    exact, wanted = set(WORD.findall(clues.goal)), terms(" ".join([clues.goal, *sorted(clues.failing)[:50]]))
    for name, units in graph.definitions.items():
        if (parts := terms(name)) and (share := len(parts & wanted) / len(parts)) >= 0.5:
            score = (1 if name in exact else 0.4 * share**2) / math.sqrt(len(units))
            yield from ((unit, score) for unit in units if not is_test_path(unit.path))
