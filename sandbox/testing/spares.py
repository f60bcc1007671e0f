"""Sandboxes that are started before anyone needs them. Each serves one run, and none has run the project's code."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.backends.protocol import Backend, Cancelled, Process
from sandbox.git.tree import Tree
from sandbox.testing.suite import Suite
from sandbox.workspace import add_links, lease_workspace

IDLE_SECONDS = 90.0
MOST_SPARES = 4
# A spare that is not next in line starts this late, so as not to slow what follows the run before it.
LEISURE_SECONDS = 0.3


class Spare:
    """A leased workspace and a sandbox that waits in it. Both belong to a thread that lives as long as they do."""

    def __init__(self, backend: Backend, suite: Suite, root: Path, tree: Tree, after: "Spare | None" = None) -> None:
        self.tree = tree
        self._ready: Future[tuple[Path, Process]] = Future()
        self._released, self._needed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, args=(backend, suite, root, after), daemon=True)
        self._thread.start()

    def hurry(self) -> None:
        self._needed.set()

    def wait(self, cancelled: Callable[[], bool]) -> None:
        self.hurry()
        while not wait([self._ready], timeout=0.1).done:
            if cancelled():
                raise Cancelled

    def ready(self, cancelled: Callable[[], bool]) -> tuple[Path, Process]:
        self.wait(cancelled)
        return self._ready.result()

    def is_pending(self) -> bool:
        return not self._ready.done()

    def is_broken(self) -> bool:
        return self._ready.done() and self._ready.exception() is not None

    def release(self) -> None:
        self._released.set()
        self.hurry()

    def join(self) -> None:
        self._thread.join()

    def _keep(self, backend: Backend, suite: Suite, root: Path, after: "Spare | None") -> None:
        if after:
            after.join()  # its workspace is about to be free, and is cheaper to put right than a new one to fill
            self._needed.wait(LEISURE_SECONDS)
        try:
            with lease_workspace(root, self.tree) as workspace:
                add_links(workspace, suite.environment.links)
                process = backend.start(suite.job(workspace, self.tree))
                self._ready.set_result((workspace, process))
                while not self._released.wait(IDLE_SECONDS):
                    _expire(self)
                process.kill()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
            _expire(self)


@dataclass
class _Shelf:
    tree: Tree
    spares: list[Spare] = field(default_factory=list)
    uses: int = 0
    refills: bool = True


_shelves: dict[str, _Shelf] = {}
_lock = threading.Lock()


class Spares:
    """This process's spares for one suite of one repository."""

    def __init__(self, backend: Backend, suite: Suite, root: Path) -> None:
        self.backend, self.suite, self.root = backend, suite, root

    def stock(self, tree: Tree) -> Spare:
        """Gives the spare that will be taken next."""
        with _lock:
            shelf = _shelves.setdefault(self._key(tree), _Shelf(tree))
            shelf.tree, shelf.refills = tree, True
            self._fill(shelf, None)
            return shelf.spares[0]

    def run_down(self, tree: Tree) -> None:
        with _lock:
            if shelf := _shelves.get(self._key(tree)):
                shelf.refills = False

    def take(self, tree: Tree) -> Spare:
        with _lock:
            shelf = _shelves.get(self._key(tree))
            if shelf and shelf.spares:
                # The first may still be filling a new workspace.
                shelf.spares.remove(spare := min(shelf.spares, key=Spare.is_pending))
                if not spare.is_broken():
                    return spare
        return Spare(self.backend, self.suite, self.root, tree)

    def replace(self, used: Spare) -> None:
        used.release()
        with _lock:
            shelf = _shelves.get(self._key(used.tree))
            if shelf and not shelf.refills:
                _clear(self._key(used.tree))
            elif shelf:
                shelf.uses += 1
                self._fill(shelf, used)
        if not shelf:
            used.join()

    def _fill(self, shelf: _Shelf, after: Spare | None) -> None:
        # A second spare pays only where runs follow each other closely, which a single command's do not.
        while len(shelf.spares) < (2 if shelf.uses > 2 else 1):
            shelf.spares.append(Spare(self.backend, self.suite, self.root, shelf.tree, after))
        shelf.spares[0].hurry()
        while sum(len(other.spares) for other in _shelves.values()) > MOST_SPARES:
            _clear(next(key for key, other in _shelves.items() if other is not shelf))

    def _key(self, tree: Tree) -> str:
        suite = self.suite
        setup = (suite.command, suite.environment.key, sorted(suite.variables.items()), suite.limits)
        return repr((self.backend.name, self.root, tree.objects.path, setup))


def has_spares() -> bool:
    return bool(_shelves)


def drop_spares() -> None:
    """End this process's waiting sandboxes now. They also end by themselves, when idle or when the process does."""
    with _lock:
        dropped = [spare for key in list(_shelves) for spare in _clear(key)]
    for spare in dropped:
        spare.join()


def _clear(key: str) -> list[Spare]:
    spares = _shelves.pop(key).spares
    for spare in spares:
        spare.release()
    return spares


def _expire(spare: Spare) -> None:
    """Release a spare unless somebody has taken it."""
    with _lock:
        for key, shelf in list(_shelves.items()):
            if spare in shelf.spares:
                shelf.spares.remove(spare)
                spare.release()
                if not shelf.spares:
                    del _shelves[key]


# Threads do not survive a fork.
os.register_at_fork(after_in_child=_shelves.clear)
