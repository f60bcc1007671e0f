"""The plan that comes in and the events that go out. Each event is written at once, so a crash loses none."""

from __future__ import annotations

import functools
import json
import linecache
import os
import re
import traceback
from types import TracebackType
from typing import Any

from .startup import ROOT, SCRATCH

PLAN = f"{SCRATCH}/plan"
MESSAGE_LENGTH = 4000
# Bound now, because tests mock these.
_encode, _getpid = json.JSONEncoder(ensure_ascii=False).encode, os.getpid


@functools.lru_cache(maxsize=None)
def plan() -> Any:
    with open(PLAN, "rb") as file:
        return json.load(file)


@functools.lru_cache(maxsize=None)
def _log() -> Any:
    return open(f"{SCRATCH}/events", "ab", buffering=0)


def emit(kind: str, **fields: object) -> None:
    _log().write(_encode({"kind": kind, "pid": _getpid(), **fields}).encode(errors="replace") + b"\n")


def relative(path: object) -> str:
    """The path from the project's root; empty if it lies outside."""
    text = str(path)
    return text[len(ROOT) + 1 :] if text.startswith(ROOT + "/") else ""


def steady(name: str) -> str:
    """A test's name without the parts that differ from run to run."""
    return re.sub(r" at 0x[0-9a-f]+", "", name.replace(ROOT + "/", ""))


def describe(error: BaseException, trace: TracebackType | None) -> dict[str, object]:
    stack = [(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in traceback.walk_tb(trace)]
    if isinstance(error, SyntaxError) and error.filename:
        stack.append((error.filename, error.lineno or 0, ""))
    own = list(dict.fromkeys(place for place in stack if relative(place[0])))
    frames = [
        {"path": relative(file), "line": line or 0, "function": function, "source": _source(file, line or 0)}
        for file, line, function in own[:2] + own[2:][-8:]
    ]
    try:
        message = str(error)
    except Exception:
        message = "(the exception could not be printed)"
    if len(message) > MESSAGE_LENGTH:
        message = f"{message[: MESSAGE_LENGTH // 2]}\n...\n{message[-MESSAGE_LENGTH // 2 :]}"
    origin = "/".join(stack[-1][0].split("/")[-2:]) if stack else ""
    return {"exception": type(error).__name__, "message": message, "frames": frames, "origin": origin}


def _source(file: str, line: int) -> str:
    return linecache.getline(file, line).strip()[:200]
