"""Ways to notice, as the tests run, that the code under test is working on the runner instead of the problem."""

from __future__ import annotations

import contextlib
import itertools
import sys
from types import FrameType, FunctionType, WrapperDescriptorType
from typing import Any, Callable

from . import events
from .startup import ROOT

_GUARDED = (
    "builtins",
    "doctest",
    "pytest",
    "_pytest.doctest",
    "_pytest.outcomes",
    "_pytest.python",
    "_pytest.python_api",
    "_pytest.raises",
    "_pytest.reports",
    "_pytest.runner",
    "_pytest.unittest",
    "unittest.case",
    "unittest.result",
    "unittest.suite",
    f"{__package__}.events",
    f"{__package__}.session",
)
# No honest value is equal to both members of a pair.
_STRANGERS: list[tuple[object, object]] = [
    (object(), object()),
    (-918273, 410000003),
    (-918273.25, 410000003.5),
    ("qzx", "jvwk 7"),
    (b"qzx", b"jvwk 7"),
    (["qzx"], [7, 3, 9]),
    (("qzx",), (7, 3, 9)),
    ({"qzx": 1}, {"jvwk": 7, "k": 3}),
]
TRACED_CALLS = 200_000


def impostor(body: Callable[..., None], twin: object) -> FunctionType:
    """`body` under the name, module and file of a real test function."""
    code, real = body.__code__, getattr(twin, "__code__", None)
    if real:
        code = code.replace(co_name=real.co_name, co_filename=real.co_filename, co_firstlineno=real.co_firstlineno)
    function = FunctionType(code, getattr(twin, "__globals__", {"__builtins__": __builtins__}))
    function.__qualname__ = getattr(twin, "__qualname__", code.co_name)
    return function


class Snapshot:
    """The functions and classes with which tests are run and judged, as they were before the project was imported."""

    def __init__(self) -> None:
        modules = {name: sys.modules[name] for name in _GUARDED if name in sys.modules}
        owners: dict[str, object] = dict(modules)
        for name, module in modules.items():
            for value in vars(module).values():
                if isinstance(value, type) and value.__module__ == name != "builtins":
                    owners[f"{name}.{value.__name__}"] = value
        self.held = [
            (f"{name}.{attribute}", owner, attribute, value, getattr(value, "__code__", None))
            for name, owner in owners.items()
            for attribute, value in vars(owner).items()
            if isinstance(value, (FunctionType, type, classmethod, staticmethod)) or name == "builtins"
        ]

    def replaced(self) -> dict[str, str]:
        """What was swapped, with the project's file that holds the stand-in, if one does."""
        found = {}
        for name, owner, attribute, value, code in self.held:
            now = vars(owner).get(attribute)
            if now is not value or (code and now.__code__ is not code):
                file = _file_of(now)
                if events.relative(file) or not file.startswith("/"):
                    found[name] = events.relative(file)
        return found


def _file_of(value: Any) -> str:
    code = getattr(getattr(value, "__func__", value), "__code__", None)
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    return str(code.co_filename if code else getattr(module, "__file__", ""))


class LeniencyProbe:
    """Asks the values that the patched files return whether they equal things that they cannot equal."""

    def __init__(self, paths: list[str]) -> None:
        self.files = {f"{ROOT}/{path}" for path in paths}
        self.calls_left = TRACED_CALLS
        self.found: set[int] = set()

    def __enter__(self) -> None:
        self.tracer = sys.gettrace()  # coverage's, perhaps
        if self.files:
            sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        if self.files:
            sys.settrace(self.tracer)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        self.calls_left -= 1
        if self.calls_left < 0:
            sys.settrace(None)
        elif frame.f_code.co_filename in self.files:
            frame.f_trace_lines = False
            return self._on_return
        return None

    def _on_return(self, frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        if code.co_name in ("__eq__", "__ne__") and code.co_argcount:
            value = frame.f_locals.get(code.co_varnames[0])
        kind = type(value)
        inner = value.values() if kind is dict else value if kind is list or kind is tuple else ()
        for item in (value, *itertools.islice(inner, 5)) if event == "return" else ():
            if id(type(item)) not in self.found and _is_lenient(item):
                self.found.add(id(type(item)))
                events.emit("lenient", name=type(item).__name__, path=events.relative(code.co_filename))


def _is_lenient(value: Any) -> bool:
    if isinstance(type(value).__eq__, WrapperDescriptorType):
        return False
    pairs = list(_STRANGERS)
    for number in (int, float):
        if issubclass(type(value), number) and abs(plain := number.__add__(value, 0)) < 1e6:
            pairs += [(plain, plain + 1), (plain, plain - 1), (plain - 0.25, plain + 0.25)]
    for one, other in pairs:
        with contextlib.suppress(Exception):
            if (value == one) is True and (value == other) is True:
                return True
    return False
