"""Applies a reply's edits, all or none, to copies of the files."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from runs.coding.context.excerpts import GAP
from runs.coding.edits.diffs import as_replace
from runs.coding.edits.forms import Block, Delete, Edit, EditError, Hunk, Replace
from runs.coding.edits.fragments import Overlap
from runs.coding.edits.search import dividers, mismatch, replacement_in, search_and_replace
from runs.coding.edits.source import Source
from runs.coding.edits.whitespace import rewritten
from runs.coding.proof.layout import is_test_path
from sandbox.git.tree import EXECUTABLE, FILE, LINK, Change, Tree

# A file that the model never saw may be overwritten only if it loses no more lines than this.
_BLIND_LINES = 20
_PROBLEMS_TOLD = 5


@dataclass
class Draft:
    base: Tree
    tree: Tree
    discarded: Tree | None
    is_hidden: Callable[[str], bool]
    # The numbers of the lines that the model was shown, by file.
    shown: Mapping[str, Collection[int]]
    # The goal and the reply's prose: they say whether code that a block leaves out is meant to go.
    intent: str = ""
    files: dict[str, Source | None] = field(default_factory=dict)
    # By file, the definitions that stay although a block left them out.
    kept: dict[str, list[str]] = field(default_factory=dict)

    def patch(self, edits: Sequence[Edit]) -> list[Change]:
        """The change against the base; empty if the reply holds no edit. Raises EditError with what is wrong."""
        guesses = [edit for edit in edits if isinstance(edit, Block) and not edit.named]
        problems: list[str] = []
        for edit in self._without_quotations(edits):
            try:
                self._apply(edit)
            except EditError as error:
                problems.append(str(error))
            if len(problems) == _PROBLEMS_TOLD:
                break
        if problems:
            raise EditError("\n".join(dict.fromkeys(problems)))
        # Beside real edits, a block with no name is an illustration, unless its sentence names another file.
        changed = self._changed()
        self._guess([block for block in guesses if not changed or (block.path and block.path not in changed)])
        if not self.files:
            return []
        self._explain_kept()
        changes = {change.path: change for change in self.tree.changes_since(self.base)}
        changes |= {path: self._change(path, source) for path, source in self.files.items()}
        return [change for _, change in sorted(changes.items()) if change.before != change.after]

    def _changed(self) -> set[str]:
        return {path for path, source in self.files.items() if source != self._stored(self.tree, path)}

    def _explain_kept(self) -> None:
        """Where nothing else changes, leaving definitions out may have been the whole point."""
        for path, names in self.kept.items():
            if names and not self._changed():
                raise EditError(
                    f"The block leaves {path} as it is. What it leaves out ({', '.join(names[:10])}) stays, unless "
                    f'the reply has a line such as "Remove {names[0]}."'
                )

    def _without_quotations(self, edits: Sequence[Edit]) -> Iterator[Edit]:
        """Part of a file, unchanged, may be all that is to stay. Beside real edits it is more likely context."""
        quotations = [self._quotation(edit) for edit in edits]
        real = [edit for edit, quotation in zip(edits, quotations, strict=True) if not quotation]
        said = set(re.findall(r"\w+", f"{self.intent} {real}")) if len(real) < len(edits) else set()
        last = {edit.path: edit for edit in edits}
        for edit, quotation in zip(edits, quotations, strict=True):
            if not quotation:
                yield edit
            elif edit is last[edit.path]:
                lost = quotation.left_out()
                if not (real and lost and said.isdisjoint(lost)):
                    yield edit

    def _quotation(self, edit: Edit) -> Overlap | None:
        source = None if self.is_hidden(edit.path) else self._stored(self.tree, edit.path)
        overlap = Overlap.of(source, edit.lines) if source and isinstance(edit, Block) and edit.named else None
        return overlap if overlap and overlap.is_quotation() else None

    def _apply(self, edit: Edit) -> None:
        if edit.path and self.is_hidden(edit.path):
            raise EditError(f"{edit.path} is reserved for hidden tests. Leave it alone.")
        if isinstance(edit, Hunk):
            edit = as_replace(edit, {line for source in self._shown_as(edit.path).values() for line in source.lines})
        if isinstance(edit, Replace):
            self._replace(Replace(edit.path, self._filled(edit.path, edit.body), edit.dividers_before))
        elif isinstance(edit, Delete):
            if not (edit.path in self.tree or edit.path in self.base or edit.path in self.files):
                raise EditError(f"There is no file {edit.path} to delete. Name one file a line.")
            self.files[edit.path] = None
        elif edit.named:
            self._write(edit)

    def _replace(self, edit: Replace) -> None:
        first = dividers(edit.body)[edit.dividers_before or 0]
        creates = not "".join(edit.body[:first]).strip()
        path = edit.path if creates else self._searched_path(edit)
        if not path:
            raise EditError("Put the file's path on the line before <<<<<<< SEARCH.")
        current = self._current(path)
        earlier = [] if path in self.files else [self._stored(tree, path) for tree in (self.discarded, self.base)]
        for version in filter(None, [current, *earlier]):
            if edited := search_and_replace(path, version, edit.body, edit.dividers_before):
                self.files[path] = edited
                return
        if not creates:
            missing = f"There is no file {path}. To create it, leave the SEARCH empty."
            raise EditError(mismatch(path, current, edit.body) if current else missing)
        if current and current.text.strip() and (path in self.base or path in self.files):
            raise EditError(f"An empty SEARCH creates a file, but {path} exists. Search for the lines to change.")
        self.files[path] = _overwritten(current or Source(), replacement_in(path, edit.body, first))

    def _searched_path(self, edit: Replace) -> str:
        """A missing, shortened or lengthened name stands for the one file shown in which the SEARCH is found."""
        if edit.path in self.files or any(
            tree and edit.path in tree for tree in (self.tree, self.discarded, self.base)
        ):
            return edit.path
        endings = (edit.path[slash + 1 :] for slash, mark in enumerate(edit.path) if mark == "/")
        sources = self._shown_as(edit.path) or self._shown_as(next(filter(self.shown.__contains__, endings), edit.path))
        found = [path for path, source in sources.items() if search_and_replace(path, source, edit.body)]
        return found[0] if len(found) == 1 else edit.path

    def _write(self, block: Block) -> None:
        path, current = block.path, self._current(block.path)
        if current is None:
            meant = [(full, source) for full, source in self._shown_as(path).items() if _is_version(source, block)]
            if len(meant) != 1:
                self.files[path] = _overwritten(self._stored(self.base, path) or Source(), block.lines)
                return
            [(path, current)] = meant
        self.files[path] = self._merged(path, current, block)

    def _merged(self, path: str, current: Source, block: Block) -> Source:
        overlap = Overlap.of(current, current.restored(self._filled(path, block.lines)))
        unseen_lost = self._loses_unseen(path, overlap.lines)
        original = (self._stored(self.base, path) or current).lines
        if not unseen_lost and not (_is_code(path) and overlap.is_fragment(self.intent, original, self._is_dead)):
            return _overwritten(current, overlap.lines)
        if _is_code(path) and (overlap.shared() or path in self.shown) and (spliced := overlap.spliced()):
            self.kept[path] = overlap.left_out()
            return spliced
        why = "most of which you have not seen" if unseen_lost else "and it is unclear where it belongs"
        raise EditError(f"The block for {path} is only part of that file, {why}. Change it with SEARCH and REPLACE.")

    def _is_dead(self, name: str) -> bool:
        """Private, and named only where it is defined. A public function may have callers outside the repository."""
        return name.startswith("_") and not name.endswith("__") and len(self.tree.grep([name])) == 1

    def _guess(self, blocks: Sequence[Block]) -> None:
        """Blocks with no name count where each can only be a new version of code in one file that is not a test."""
        claimed: set[tuple[str, str]] = set()
        for block in blocks[:50]:
            sources = {block.path: self._current(block.path)} if block.path in self.shown else {}
            homes = _homes(block, sources) or _homes(block, self._shown_as(""))
            if len(homes) > 1:
                raise EditError(
                    f"A code block could belong to {' or '.join(homes)}. Put the path on the line before it."
                )
            for path, overlap in homes.items():
                if is_test_path(path) or (merged := self._guessed(path, overlap, block)) == overlap.source:
                    continue
                names = {(path, name) for name in overlap.shared() or [""]}
                if names & claimed:
                    raise EditError(f"Several code blocks change the same part of {path}. Send one, under its path.")
                claimed |= names
                self.files[path] = merged

    def _guessed(self, path: str, overlap: Overlap, block: Block) -> Source:
        # What a model adds below its definitions is a demonstration, unless the file is a script itself.
        is_script = any(piece.kind == "other" and piece.start for piece in overlap.old)
        has_gaps = any(map(GAP.fullmatch, block.lines))
        return (not is_script and not has_gaps and overlap.spliced()) or self._merged(path, overlap.source, block)

    def _filled(self, path: str, lines: list[str]) -> list[str]:
        """The lines, with any gap that was copied from an excerpt filled in again."""
        if (
            path not in self.shown
            or not any(map(GAP.fullmatch, lines))
            or not (stored := self._stored(self.tree, path))
        ):
            return lines
        filled: list[str] = []
        for line in lines:
            gap = GAP.fullmatch(line)
            filled += stored.lines[int(gap[1]) - 1 : int(gap[2])] if gap and line not in stored.lines else [line]
            if len(filled) > len(lines) + 2 * len(stored.lines):
                raise EditError(f"The edit to {path} repeats lines that were not shown. Send only what changes.")
        return filled

    def _loses_unseen(self, path: str, lines: Sequence[str]) -> bool:
        stored, seen = self._stored(self.tree, path), self.shown.get(path, ())
        unseen = {line.strip() for number, line in enumerate(stored.lines if stored else ()) if number not in seen}
        lost = unseen - {line.strip() for line in lines} - {""}
        return len(lost) > max(len(unseen - {""}) // 2, 0 if seen else _BLIND_LINES)

    def _shown_as(self, name: str) -> dict[str, Source]:
        """The files shown that a name may stand for: models shorten names, and capitalise them."""
        paths = [path for path in self.shown if not name or f"/{path}".lower().endswith(f"/{name}".lower())]
        return {path: source for path in paths if (source := self._current(path))}

    def _current(self, path: str) -> Source | None:
        if path in self.files:
            return self.files[path]
        source, entry = self._stored(self.tree, path), self.tree.entry(path)
        if entry and entry.mode == LINK:
            target = (self.tree.read(path) or b"").decode(errors="replace")
            raise EditError(f"{path} is a link to {target}. Edit the file itself.")
        if entry and source is None:
            raise EditError(f"{path} is not a text file, so it cannot be edited.")
        return source

    def _stored(self, tree: Tree | None, path: str) -> Source | None:
        entry = tree.entry(path) if tree else None
        return Source.of(self.tree.objects.read(entry.id)) if entry and entry.mode in (FILE, EXECUTABLE) else None

    def _change(self, path: str, source: Source | None) -> Change:
        try:
            return self.base.change(path, source.content() if source else None)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise EditError(
                f"{path} is saved as {error.encoding}, which has no {character!a}. Use an escape."
            ) from None


def _overwritten(source: Source, lines: Sequence[str]) -> Source:
    return source.replaced(0, len(source.lines), rewritten(source.lines, source.restored(lines)))


def _is_code(path: str) -> bool:
    return PurePosixPath(path).suffix not in ("", ".md", ".rst", ".txt", ".json", ".yaml", ".yml", ".toml", ".html")


def _is_version(source: Source, block: Block) -> bool:
    overlap = Overlap.of(source, block.lines)
    return bool(overlap.shared()) or overlap.resembles()


def _homes(block: Block, sources: Mapping[str, Source | None]) -> dict[str, Overlap]:
    """The files of which the block may be a new version."""
    overlaps = {path: Overlap.of(source, source.restored(block.lines)) for path, source in sources.items() if source}
    homes = {path: o for path, o in overlaps.items() if (_is_code(path) and o.shared()) or o.resembles()}
    return {path: overlap for path, overlap in homes.items() if not is_test_path(path)} or dict(list(homes.items())[:1])
