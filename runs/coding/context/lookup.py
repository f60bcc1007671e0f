"""Answers a builder's READ and FIND, from the repository and from its installed dependencies."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from runs.coding.context.excerpts import Excerpt, clipped
from runs.coding.context.files import File, Files
from runs.coding.edits.source import Source
from runs.coding.secrets import mask
from sandbox.git.tree import FOLDER

_RANGE = re.compile(r"(.+?)(?::| lines? |#L)(\d{1,7})(?: ?[-:] ?L?(\d{1,7}))?")
_MATCHES, _LINES_AROUND = 30, 40
_LARGEST_DEPENDENCY_FILE, _DEPENDENCY_BYTES = 2_000_000, 200_000_000


class Lookup:
    def __init__(self, files: Files, site_packages: Sequence[Path]) -> None:
        self.files, self.roots = files, [root.resolve() for root in site_packages]
        # The lines of the repository's files that have been given out.
        self.shown: dict[str, set[int]] = {}

    def note(self, excerpt: Excerpt) -> None:
        self.shown.setdefault(excerpt.path, set()).update(excerpt.numbers)

    def read(self, request: str, room: int) -> str:
        path, first, last = _parse(request, self.files)
        file = self.files.get(path) or self._dependency(path)
        if file is None:
            return clipped(self._folder(path.rstrip("/")) or f"There is no text file {path}.", room)
        numbers = []
        for number in range(first, min(last or len(file.lines), len(file.lines))):
            if (room := room - min(len(file.lines[number]), 2000) - 1) < 0:
                break
            numbers.append(number)
        excerpt = Excerpt.of(path, file.shown, numbers)
        if path in self.files:
            self.note(excerpt)
        return str(excerpt)

    def find(self, request: str, room: int) -> str:
        """Dependencies are searched where the request ends with `in PACKAGE`, or the repository has nothing."""
        text, _, package = request.rpartition(" in ")
        if not (text and self._installed(package)):
            text, package = request, ""
        text = text.strip("`")[:200].replace("\0", "")
        found = [] if package or not text else list(islice(self._in_repository(text), _MATCHES + 1))
        found = found or list(islice(self._in_dependencies(text, package), _MATCHES + 1 if text else 0))
        rows = [*found[:_MATCHES], *["(and more)"] * (len(found) > _MATCHES)]
        return clipped("\n".join([f"FIND: {request[:200]}", *(rows or ["Not found."])]), room)

    def _in_repository(self, text: str) -> Iterator[str]:
        for match in self.files.grep([text])[:1000]:
            if (file := self.files.get(match.path)) and match.line <= len(file.lines):
                yield from _row(match.path, file, match.line - 1, text)

    def _in_dependencies(self, text: str, package: str) -> Iterator[str]:
        wanted, allowance = text.encode(errors="replace"), _DEPENDENCY_BYTES
        for name in self._dependency_names(package):
            if (allowance := allowance - len(content := self._dependency_bytes(name))) < 0:
                return
            if wanted in content and (file := self._dependency(name)):
                yield from (row for number in range(len(file.lines)) for row in _row(name, file, number, text))

    def _dependency_names(self, package: str) -> Iterator[str]:
        for root in self.roots:
            if package and (root / f"{package}.py").is_file():
                yield f"{package}.py"
            for folder, folders, names in os.walk(root / package):
                folders.sort()
                place = Path(folder).relative_to(root)
                yield from (str(place / name) for name in sorted(names) if name.endswith((".py", ".pyi")))

    def _installed(self, package: str) -> bool:
        return bool(re.fullmatch(r"\w{1,100}", package) and (self._inside(package) or self._inside(f"{package}.py")))

    def _inside(self, name: str) -> Path | None:
        """What a name means under site-packages. Neither `..` nor a link leads out, nor to a copy of a hidden test."""
        for root in self.roots:
            try:
                path = (root / name.rpartition("site-packages/")[2]).resolve(strict=True)
            except (OSError, ValueError, RuntimeError):
                continue
            if path.is_relative_to(root) and not self._copies_hidden(path.relative_to(root)):
                return path
        return None

    def _copies_hidden(self, path: Path) -> bool:
        """The project itself may be installed, with its tests, under a longer or a shorter path."""
        endings = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
        return any(self.files.is_hidden(root + ending) for ending in endings for root in ("", "src/", "lib/"))

    def _dependency_bytes(self, name: str) -> bytes:
        path = self._inside(name)
        readable = path and path.is_file() and os.access(path, os.R_OK)
        return path.read_bytes() if path and readable and path.stat().st_size <= _LARGEST_DEPENDENCY_FILE else b""

    def _dependency(self, name: str) -> File | None:
        source = Source.of(content) if (content := self._dependency_bytes(name)) else None
        return File(source) if source else None

    def _folder(self, path: str) -> str:
        path = "" if path == "." else path
        names = [name + "/" * (entry.mode == FOLDER) for name, entry in self.files.tree.children(path).items()]
        names = [name for name in names if not self.files.is_hidden(f"{path}/{name}".lstrip("/"))]
        if not names and (folder := self._inside(path)) and folder.is_dir():
            names = sorted(child.name for child in folder.iterdir() if self._inside(f"{path}/{child.name}"))
        return mask(f"{path or '.'}/ holds: {', '.join(names[:200])}") if names else ""


def _parse(request: str, files: Files) -> tuple[str, int, int | None]:
    place = None if request in files else _RANGE.fullmatch(request[:500])
    if not place:
        return request[:500], 0, None
    first = int(place[2])
    if place[3]:
        return place[1], max(first - 1, 0), int(place[3])
    return place[1], max(first - _LINES_AROUND, 0), first + _LINES_AROUND


def _row(path: str, file: File, number: int, text: str) -> Iterator[str]:
    # Matching the masked line keeps a search from spelling out a secret letter by letter.
    if text in file.lines[number] and text in file.shown[number]:
        yield f"{path}:{number + 1}: {file.shown[number].strip()[:200]}"
