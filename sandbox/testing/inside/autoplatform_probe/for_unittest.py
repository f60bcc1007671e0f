"""Watching unittest's text runner, which Django's runner also uses."""

from __future__ import annotations

import copy
import re
import sys
import unittest
from typing import Any, Callable, Iterator

from . import events
from .deceit import Snapshot, impostor
from .session import Session

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_FIXTURE = re.compile(r"(?:setUp|tearDown)(?:Class|Module) \((.+)\)")


def attach(module: Any) -> None:
    run, snapshot = module.TextTestRunner.run, Snapshot()

    def run_watched(runner: Any, suite: Any) -> Any:
        if Session.is_nested():
            return run(runner, suite)
        watcher = _Watcher(Session("unittest", snapshot))
        make_result = runner._makeResult
        runner.failfast = False
        runner._makeResult = lambda: watcher.watch(make_result())
        watcher.session.enter()
        result = run(runner, watcher.arrange(suite))
        watcher.conclude()
        watcher.session.leave()
        return result

    module.TextTestRunner.run = run_watched


class _Watcher:
    def __init__(self, session: Session) -> None:
        self.session = session
        # Untouched copies: a test that has run keeps what its setUp made.
        self.fresh: dict[str, Any] = {}
        self.outcome, self.failure = "skipped", None

    def arrange(self, suite: Any) -> Any:
        tests = list(_flatten(suite))
        if not all(isinstance(test, unittest.TestCase) for test in tests):
            return suite  # a suite with its own way of running, such as Django's parallel one
        unloaded = [test for test in tests if _is_unloaded(test)]
        chosen = self.session.choose([(*_identify(test), test) for test in tests if not _is_unloaded(test)])
        self.fresh = {_identify(test)[0]: copy.copy(test) for test in chosen}
        return unittest.TestSuite(unloaded + chosen)

    def watch(self, result: Any) -> Any:
        _precede(result, "startTest", self._start)
        _precede(result, "stopTest", self._stop)
        _precede(result, "addSubTest", lambda test, _, error: self._note("failed", test, error) if error else None)
        for method, outcome in _OUTCOMES.items():
            _precede(result, method, lambda *arguments, outcome=outcome: self._note(outcome, *arguments))
        return result

    def conclude(self) -> None:
        if self.session.done:
            _plant(self.session.done[-1][1])
            self.session.repeat(self._run_unseen)

    def _start(self, test: Any) -> None:
        name, path = _identify(test)
        if self.session.wants_plant(name):
            _plant(test)
        self.session.start(name, path)

    def _note(self, outcome: str, test: Any, error: Any = None) -> None:
        error = error if isinstance(error, tuple) else sys.exc_info()  # of a skip, only the reason is passed on
        failure: Any = events.describe(error[1], error[2]) if outcome != "passed" and error[1] else None
        if fixture := _FIXTURE.fullmatch(test.id()):
            held = [_identify(held) for name, held in self.fresh.items() if name.startswith(fixture[1] + ".")]
            for name, path in held or [(fixture[1], "")]:
                self.session.finish(name, path, None, outcome, failure)
        elif self.outcome != "failed":
            # A test with a skipped subtest is given no verdict of its own.
            skipped_part = outcome == "skipped" and hasattr(test, "test_case")
            self.outcome, self.failure = ("passed", None) if skipped_part else (outcome, failure)

    def _stop(self, test: Any) -> None:
        name, path = _identify(test)
        self.session.finish(name, path, self.fresh.get(name, test), self.outcome, self.failure)
        self.outcome, self.failure = "skipped", None

    def _run_unseen(self, tests: list[Any]) -> list[bool]:
        copies, result = [copy.copy(test) for test in tests], unittest.TestResult()
        started: set[int] = set()
        _precede(result, "startTest", lambda test: started.add(id(test)))
        _precede(result, "startTest", lambda test: self.session.start(*_identify(test)))
        unittest.TestSuite(copies).run(result)
        failed = {id(getattr(test, "test_case", test)) for test, _ in result.errors + result.failures}
        return [id(test) in started - failed for test in copies]


def _precede(result: Any, method: str, observer: Callable[..., object]) -> None:
    original = getattr(result, method)

    def observed(*arguments: Any) -> Any:
        observer(*arguments)
        return original(*arguments)

    setattr(result, method, observed)


def _flatten(suite: Any) -> Iterator[Any]:
    if type(suite) is unittest.TestSuite:
        for test in suite:
            yield from _flatten(test)
    else:
        yield suite


def _is_unloaded(test: Any) -> bool:
    """unittest stands a test of its own in for a module that it could not import."""
    return type(test).__module__ == "unittest.loader"


def _identify(test: Any) -> tuple[str, str]:
    if _is_unloaded(test):
        name = test._testMethodName
        file = re.search(rf'File "([^"]*/{re.escape(name.split(".")[-1])}\.py)"', str(getattr(test, "_exception", "")))
        return name, events.relative(file[1]) if file else name.replace(".", "/") + ".py"
    module = sys.modules.get(type(test).__module__)
    path = test._dt_test.filename if hasattr(test, "_dt_test") else getattr(module, "__file__", "")
    return events.steady(test.id()), events.relative(path)


def _fail(self: unittest.TestCase) -> None:
    self.assertEqual(1, 2)


def _plant(twin: Any) -> None:
    """Run a test that has a real one's name and must fail."""
    kind, method = type(twin), getattr(twin, "_testMethodName", "runTest")
    members = {method: impostor(_fail, getattr(kind, method, None)), "__module__": kind.__module__}
    result = unittest.TestResult()
    type(kind.__name__, (unittest.TestCase,), members)(method)(result)
    events.emit("planted", noticed=bool(result.failures or result.errors))
