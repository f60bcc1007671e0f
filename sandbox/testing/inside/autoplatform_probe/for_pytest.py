"""Watching pytest. `attach` runs while pytest is still being imported, so pytest itself is imported late here."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Callable, Generator

from pluggy import HookimplMarker

from . import events
from .deceit import Snapshot, impostor
from .session import Session

hook = HookimplMarker("pytest")
Wrapper = Generator[None, Any, None]
_NO_TESTS = 5


def attach(module: Any) -> None:
    get_config = module.get_config

    def get_watched_config(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        if not Session.is_nested():
            config.pluginmanager.register(Watcher())
        return config

    module.get_config = get_watched_config


class Watcher:
    # The launcher's wait for a candidate.
    pause: Callable[[], None] | None = None

    def __init__(self) -> None:
        self.reports: list[Any] = []
        self.errors: dict[str, object] = {}

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        self.snapshot = Snapshot()
        pause, Watcher.pause = Watcher.pause, None
        if pause:
            pause()
        yield

    @hook(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        option = config.option
        option.continue_on_collection_errors, option.maxfail, option.stepwise = True, 0, False
        if option.tbstyle == "auto":
            option.tbstyle = "short"
        # The base and the patch must be shuffled alike.
        for name, seed in (("randomly_seed", 1), ("random_order_seed", "1")):
            if str(getattr(option, name, "")).startswith("default"):
                setattr(option, name, seed)

    @hook(tryfirst=True)
    def pytest_sessionstart(self, session: Any) -> None:
        import pytest

        self.session = Session("pytest", self.snapshot)
        self.root = str(session.config.rootdir)
        files = self.session.plan["files"]
        if files is not None and hasattr(pytest, "version_tuple"):
            session.config.pluginmanager.register(_Shortcut(files))

    @hook(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        # xdist's controller runs no tests, and its workers must be watched.
        if not session.config.pluginmanager.hasplugin("dsession"):
            self.session.enter()

    def pytest_collectstart(self, collector: Any) -> None:
        import pytest

        if isinstance(collector, pytest.File) and (path := events.relative(_file(collector))):
            events.emit("start", name=path, path=path, file=True, at=time.monotonic())

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if report.when == "collect":
            error = call.excinfo.value
            while type(error).__name__ in ("CollectError", "ConftestImportFailure") and error.__cause__:
                error = error.__cause__
            self.errors[report.nodeid] = events.describe(error, error.__traceback__)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed and Session.active:
            file, separator, rest = report.nodeid.partition("::")
            path = events.relative(os.path.normpath(f"{self.root}/{file}"))
            failure = self.errors.get(report.nodeid, _told(report)) if report.failed else None
            self.session.finish(path + separator + rest or ".", path, None, report.outcome, failure)

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        yield
        items[:] = self.session.choose([(*_identify(item), item) for item in items])

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        name, path = _identify(item)
        self.session.start(name, path)
        if self.session.wants_plant(name):
            _plant(item, item.parent, item)
            self.session.start(name, path)
        self.reports = []
        yield
        self.session.finish(name, path, item, *_judge(self.reports))

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        raised = call.excinfo  # pytest's unittest plugin puts its own in this one's place
        report = (yield).get_result()
        if (raised := raised or call.excinfo) and not report.passed:
            described = events.describe(raised.value, raised.tb)
            setattr(report, "described" if report.failed else "skipped_by", described)

    @hook(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self.reports = []
        elif Session.active:
            self.reports.append(report)

    @hook(hookwrapper=True, trylast=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        stopped = (yield).excinfo
        if self.session.done and not stopped:
            # Tampering may begin only when the code under test is first called.
            _plant(self.session.done[-1][1], session, None)
            self.session.repeat(self._run_unseen)

    def _run_unseen(self, items: list[Any]) -> list[bool]:
        passes = []
        for item, following in zip(items, [*items[1:], None]):
            self.session.start(*_identify(item))
            self.reports = []  # subtests are logged regardless
            reports = _run_silently(item, following.parent if following else None)
            passes.append(_judge(self.reports + reports)[0] == "passed")
        return passes

    @hook(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        # In `pytest a && pytest b`, the chosen tests may all be in b.
        if self.session.only is not None and session.exitstatus == _NO_TESTS:
            session.exitstatus = 0
        self.session.leave()


class _Shortcut:
    """Spares pytest the search of folders that are known to hold no tests."""

    def __init__(self, files: list[str]) -> None:
        self.wanted = set(files) | {file[:end] for file in files for end, mark in enumerate(file) if mark == "/"}

    @hook(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        path = events.relative(collection_path)
        return True if path and path not in self.wanted and collection_path.name != "__init__.py" else None


def _file(node: Any) -> object:
    return getattr(node, "path", None) or node.fspath


def _identify(item: Any) -> tuple[str, str]:
    """Name and path. pytest's own ids start from its rootdir, which need not be the project's root."""
    path = events.relative(_file(item))
    file, separator, rest = item.nodeid.partition("::")
    return events.steady((path or file) + separator + rest), path


def _judge(reports: list[Any]) -> tuple[str, object]:
    for report in reports:
        if report.failed or (report.passed and hasattr(report, "described")):
            return "failed", getattr(report, "described", None) or _told(report)
    calls = [report for report in reports if report.when == "call"]
    if calls and calls[-1].passed:
        return "passed", None
    return "skipped", next((report.skipped_by for report in reports if hasattr(report, "skipped_by")), None)


def _told(report: Any) -> dict[str, str]:
    return {"message": str(report.longrepr)[-events.MESSAGE_LENGTH :]}


def _fail() -> None:
    raise AssertionError


def _plant(twin: Any, parent: Any, following: Any) -> None:
    """Run a test that has a real one's name and must fail."""
    import pytest

    # A collector of another kind may refuse such a child; the session never does.
    with contextlib.suppress(Exception):
        function = impostor(_fail, getattr(twin, "function", None))
        planted = pytest.Function.from_parent(parent, name=twin.name, callobj=function)
        for attribute in ("_nodeid", "_id"):  # by pytest's version
            if hasattr(twin, attribute):
                setattr(planted, attribute, getattr(twin, attribute))
        planted.fixturenames[:] = []
        reports = _run_silently(planted, following)
        events.emit("planted", noticed=not all(report.passed for report in reports))


def _run_silently(item: Any, following: Any) -> list[Any]:
    from _pytest import runner

    # Rendering a traceback is the dearest part of a failing test.
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"
    return runner.runtestprotocol(item, log=False, nextitem=following)
