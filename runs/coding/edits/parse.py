"""Cuts a builder's reply into edits, requests and prose, in one pass over its lines."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from runs.coding.edits.diffs import edits_in_diffs, is_diff, names_files
from runs.coding.edits.forms import Block, Delete, EditError, Replace, Reply
from runs.coding.edits.names import DOCUMENTS, LONGEST, Exists, file_names, mentioned_path, named_path, undecorated
from runs.coding.edits.search import dividers
from runs.coding.edits.source import split_lines
from runs.coding.edits.whitespace import indent_of
from runs.coding.proof.layout import is_test_path
from runs.coding.replies import without_reasoning

LONGEST_REPLY = 2_000_000
_RECALLED = 50

_OPENER, _CLOSER = re.compile(r" {0,8}<{5,9} ?SEARCH>?\s*"), re.compile(r" {0,8}>{5,9} ?REPLACE\s*")
_FENCE = re.compile(r"( {0,8})(`{3,}+(?=[^`]*$)|~{3,}+)(.*)")
_REQUEST = re.compile(r"(?:[-*] )?[`*]{0,2}(READ|FIND|DELETE|HAND ?OVER)\*{0,2}:(?:\*\*)?(.*)")
_COMMENT = re.compile(r"#(?!!)|//|/\*|<!--|-- ")
_QUOTED = re.compile(r"'[^']*'")
_ILLUSTRATES = re.compile(
    r"(?i)\b(?:for example|example(?: usage)?:|usage|outputs?:|prints:|you (?:can|could) (?:use|call|test|run|verify))"
    r"|\b(?:original|current|old|buggy|broken|failing) (?:code|version|function|test|implementation)\b[^.,]{0,60}:"
    r"|^\W*(?:before|example|output)\W*$"
)
# What introduces a diff that names its files and is still not to be applied.
_SETS_ASIDE = re.compile(
    r"(?i)\b(?:(?:previous|earlier|undone) (?:attempt|patch|diff|change|fix)|last attempt)(?: \w+){0,3}\W*$"
    r"|^\W*(?:I (?:had |already )?tried|alternatively|optionally|for example)\b"
)
_TRANSCRIPT = re.compile(
    r"\$ |>>> |Traceback \(most|={3,} .* ={3,}$|FAILED |E {3}|[.FE]+ +\[ *\d+%\]|\d+ (?:passed|failed)"
)
_SHELLS = {"bash", "sh", "shell", "zsh", "console", "shell-session", "cmd", "powershell", "output", "pycon", "log"}
_SHELL_FILES = {"", ".sh", ".bash", ".zsh", ".bat", ".cmd", ".ps1", ".env", ".log", ".example"}
_PYTHON_FILES = {".pyw", ".pyx", ".wsgi", ".bzl", ".in", ".example", ".template", ".tpl", ".j2"}
# Small models fill in every form that they were shown.
_NOTHING = re.compile(r"(?i)\W*(?:none|n/a|no|nothing|(?:none|not|no \w+) (?:needed|required|necessary))\W*")


def parse(text: str, exists: Exists) -> Reply:
    """Raises EditError for a reply whose edits are not all well formed."""
    if len(text) > LONGEST_REPLY:
        raise EditError(f"The reply is longer than {LONGEST_REPLY:,} characters. Send a smaller change.")
    # A lone surrogate is legal in JSON, and in no file.
    return _Parser(split_lines(without_reasoning(text).encode(errors="replace").decode()), exists).run()


class _Parser:
    def __init__(self, lines: list[str], exists: Exists) -> None:
        self.lines, self.exists, self.reply = lines, exists, Reply()
        self.closers = _closers(lines)
        # The last line of prose since the last edit, and the file that a SEARCH with no name of its own is for.
        self.intro = self.path = ""
        # A file that a line named since the last edit, as a heading does above its explanation.
        self.heading = ""
        # The open fence around SEARCH blocks or requests, whose lines are read like any others.
        self.wrapper = ""
        # The fence of the last block, if that was a document which an inner fence may have ended too soon.
        self.document_fence = ""
        # Each unified diff, with the file that the prose gives for it.
        self.diffs: list[tuple[str, list[str]]] = []

    def run(self) -> Reply:
        at = 0
        while at < len(self.lines):
            line = self.lines[at]
            if _OPENER.fullmatch(line):
                at = self._replace(at)
            elif _CLOSER.fullmatch(line):
                raise EditError("A >>>>>>> REPLACE line has no <<<<<<< SEARCH line before it.")
            elif fence := _FENCE.fullmatch(line):
                at = self._fence(at, fence)
            elif request := _REQUEST.fullmatch(line.strip()):
                self._request(request[1], request[2].strip(), at)
            elif line.strip():
                self.intro, marks, info = line.partition("```")
                self.reply.prose.append(line)
                self._note_heading(line)
                if info.isalpha() and (fence := _FENCE.fullmatch(marks + info)):
                    at = self._fence(at, fence)
            at += 1
        self.reply.edits += edits_in_diffs(self.diffs, self.reply, self.exists)
        return self.reply

    def _note_heading(self, line: str) -> None:
        path = named_path(line, self.exists)
        if file_names(path) and not line.lstrip().startswith(("- ", "* ")):
            self.heading = path
        elif line.startswith(("#", "**")):
            self.heading = ""

    def _request(self, verb: str, argument: str, at: int) -> None:
        self.intro = ""
        if verb == "FIND":
            self.reply.finds.append(argument.strip("`"))
        elif _NOTHING.fullmatch(argument) and not self.exists(argument):
            return
        elif verb == "READ":
            self.reply.reads.append(self._argument_path(argument))
        elif verb == "DELETE":
            self.reply.edits.append(Delete(self._argument_path(argument)))
        else:
            below = " ".join(self.lines[at + 1 : at + 6]).strip()
            self.reply.handover = argument.strip("*") or below or "No reason was given."

    def _argument_path(self, argument: str) -> str:
        argument = argument if argument.startswith("`") else argument.rstrip("`")
        layers = [argument, *undecorated(argument)]
        without_reason = undecorated(re.split(r" [-(#]", argument)[0])
        return next(filter(self.exists, [*layers, *without_reason]), layers[-1])

    def _replace(self, at: int) -> int:
        end, indent = self.closers.get(at, at), indent_of(self.lines[at])
        body = [line.removeprefix(indent) for line in self.lines[at + 1 : end]]
        if not dividers(body):
            raise EditError("Each <<<<<<< SEARCH needs a ======= line and then a >>>>>>> REPLACE line.")
        path = named_path(self.intro, self.exists) or mentioned_path(self.intro, self.exists)[0]
        self.path = path or self.heading or self.path
        # Models repeat an edit as they sum up.
        if (edit := Replace(self.path, body)) not in self.reply.edits[-_RECALLED:]:
            self.reply.edits.append(edit)
        self.intro = self.heading = self.document_fence = ""
        return end

    def _fence(self, at: int, fence: re.Match[str]) -> int:
        indent, marks, info = len(fence[1]), fence[2], fence[3].strip()
        if self.wrapper and not info and len(marks) >= len(self.wrapper):
            self.wrapper = ""
            return at
        path = _path_in_info(info, self.exists) or named_path(self.intro, self.exists)
        if self._wraps_forms(at, path):
            self.wrapper, self.intro = marks, path or self.intro
            return at
        if not info and marks == self.document_fence and re.fullmatch(r"[a-z\d_-]*", path):
            raise EditError("A file holds ``` lines, so its end is unclear. Put it in a longer fence, such as ````.")
        language = re.split(r"[\s:{]", info.lower())[0]
        # A hunk may begin inside a string, and a fence among its unchanged lines stands one column in.
        in_diff = is_diff(self.lines[at + 1 : at + 4], language)
        end = _fence_end(self.lines, at, indent + (not in_diff), marks, is_python=path.endswith(".py") and not in_diff)
        if end == len(self.lines) and not info and at and _CLOSER.fullmatch(self.lines[at - 1]):
            return at  # it closes a fence that the model never opened
        body = [line.removeprefix(" " * indent) for line in self.lines[at + 1 : end]]
        if end == len(self.lines) and (path or "".join(body).strip()):
            raise EditError("A code fence is never closed. Where a file holds fences, put it in a longer one.")
        if not path and any(map(_OPENER.fullmatch, body)):
            self.wrapper = marks
            return at
        for name, lines in [(path, body)] if path or self._illustrates() else self._files_in(body):
            self._block(name, lines, language)
        self.intro = self.heading = ""
        self.document_fence = marks if PurePosixPath(path).suffix in (".md", ".mdx") else ""
        return end

    def _wraps_forms(self, at: int, path: str) -> bool:
        first, second = [*(line for line in self.lines[at + 1 : at + 6] if line.strip()), "", ""][:2]
        if _OPENER.fullmatch(first) or (not path and _REQUEST.fullmatch(first)):
            return True
        if not path and _FENCE.fullmatch(second):
            return bool(file_names(named_path(first, self.exists)))
        return bool(_OPENER.fullmatch(second)) and path in ("", named_path(first, self.exists))

    def _block(self, path: str, body: list[str], language: str) -> None:
        illustrates = self._illustrates()
        if body and body[0].strip() == path and file_names(path) and not path.endswith(DOCUMENTS):
            body = body[1:]
        named = bool(path)
        if not named:
            path, named = mentioned_path(self.intro, self.exists)
        if not path and self.heading:
            path, named = self.heading, not (illustrates or self.exists(self.heading))
        suffix = PurePosixPath(path).suffix.lower()
        if language in ("python", "py") and _names_code(path, body) and not self.exists(path):
            path, named = "", False
        if is_diff(body, language) and not (named and _holds_diff(path, body, language)):
            if named or self._means_diff(path, body):
                self.diffs.append((path, body))
        elif not _is_transcript(body, language, suffix if named else ".py") and (named or not illustrates):
            self.reply.edits.append(Block(path, body, language, named))

    def _means_diff(self, path: str, body: list[str]) -> bool:
        """With no file in its header, it may also be what a test printed."""
        if _SETS_ASIDE.search(self.intro[-LONGEST:]):
            return False
        is_output = is_test_path(path) or _is_transcript(body, "diff", "")
        return names_files(body, self.exists) or not (is_output or self._illustrates())

    def _illustrates(self) -> bool:
        return bool(_ILLUSTRATES.search(self.intro[-LONGEST:]))

    def _files_in(self, body: list[str]) -> list[tuple[str, list[str]]]:
        """A block may name its file on its first line, and go on to further files in the same way."""
        if not (body and (first := self._path_on_first_line(body[0]))):
            return [("", body)]
        files: list[tuple[str, list[str]]] = [(first, [])]
        marker = body[0].partition(" ")[0] + " "
        for above, line in pairwise(body):
            path = self._path_on_first_line(line) if line.startswith(marker) and not above.strip() else ""
            if file_names(path) == [path] and not first.endswith(DOCUMENTS):
                files[-1][1].pop()
                files.append((path, []))
            else:
                files[-1][1].append(line)
        return files

    def _path_on_first_line(self, line: str) -> str:
        path = named_path(line, self.exists)
        return path if path and (self.exists(path) or (_COMMENT.match(line) and "." in path)) else ""


def _closers(lines: Sequence[str]) -> dict[int, int]:
    """The line that ends each SEARCH block. Marker lines may be content: in pairs, or alone if that is unambiguous."""
    closers: dict[int, int] = {}
    waiting: list[int] = []
    last = None
    for number, line in enumerate(lines):
        if _OPENER.fullmatch(line):
            waiting.append(number)
        elif _CLOSER.fullmatch(line) and (waiting or last is not None):
            last = waiting.pop() if waiting else last
            closers[last or 0] = number
        elif _FENCE.fullmatch(line) and not waiting:
            last = None
    return closers


def _fence_end(lines: Sequence[str], at: int, deepest: int, marks: str, *, is_python: bool = False) -> int:
    depth, in_string = 1, False
    for number in range(at + 1, len(lines)):
        fence = _FENCE.fullmatch(lines[number])
        in_string ^= is_python and _QUOTED.sub("", lines[number]).count('"""') % 2 == 1
        if fence and not in_string and fence[2].startswith(marks) and len(fence[1]) <= deepest:
            # Models nest fences of one length. An inner one that names a language is plainly an opening.
            depth += 1 if fence[3].strip() else -1
            if not depth:
                return number
    # A quote that was never closed is the syntax check's to report.
    return _fence_end(lines, at, deepest, marks) if is_python else len(lines)


def _path_in_info(info: str, exists: Exists) -> str:
    """As in ```python:calc.py, ```python title="calc.py" and ```calc.py."""
    path = named_path(re.sub(r"^[\w+-]+[: ]+(?:\w+=)?", "", info[:LONGEST]), exists)
    return path if "." in path or "/" in path else ""


def _names_code(name: str, body: Sequence[str]) -> bool:
    """Above a block of Python, `total` or `calc.total` is a function, unless the block is a script or a template."""
    if "/" in name or file_names(name) or (body and body[0].startswith("#!")):
        return False
    return PurePosixPath(name).suffix not in _PYTHON_FILES if "." in name else name.islower()


def _holds_diff(path: str, body: Sequence[str], language: str) -> bool:
    """Whether a diff is the file's content. A document may quote one, but not a diff of itself."""
    if not path.lower().endswith(DOCUMENTS):
        return path.lower().endswith((".diff", ".patch"))
    headers = [line for line in body[:5] if line.startswith("+++ ")]
    if headers:
        return not any(path in line for line in headers)
    return language not in ("diff", "patch") and not body[0].startswith("@@")


def _is_transcript(body: Sequence[str], language: str, suffix: str) -> bool:
    if suffix in (*DOCUMENTS, ".doctest"):
        return False
    first = next((line[:LONGEST] for line in body if line.strip()), "")
    return bool(_TRANSCRIPT.match(first)) or (language in _SHELLS and suffix not in _SHELL_FILES)
