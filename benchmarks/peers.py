"""Times autoplatform, mini-swe-agent and aider side by side. Arguments keep only the rows whose names hold them."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

import django

from benchmarks.contenders import Job, Ours, Peers, Script
from benchmarks.releases import release
from tests.support.repos import BROKEN, CALC, FIXED, GOAL, STILL_WRONG, Repo

# Between samples, so that what one contender does in the background is not charged to the next.
REST_SECONDS = 1.5
BUG, MISS, RIGHT = (text.splitlines()[1] for text in (BROKEN, STILL_WRONG, FIXED))
SETTINGS = {"pytest.ini": "[pytest]\ntestpaths = test_calc.py\n", ".gitignore": "__pycache__/\n.aider*\n"}
LOUD_TEST = """

def test_loud(capfd):
    with capfd.disabled():
        for _ in range(100):
            print(("x" * 99 + "\\n") * 10_000, end="")
"""
Contender = Callable[[Job, float], float]


@dataclass
class Row:
    name: str
    job: Callable[[], Job]
    warm: bool = True
    model_seconds: float = 0
    samples: int = 5


class Jobs:
    """Each repository is made when a row first needs it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._repo = cache(self._make_repo)

    def calc(self, *tries: str, copies: int = 0, loud: bool = False) -> Callable[[], Job]:
        return lambda: Job(self._repo(copies, loud), GOAL, "calc.py", [BUG, *tries])

    def _make_repo(self, copies: int, loud: bool) -> Repo:
        tests = {"test_calc.py": CALC["test_calc.py"] + LOUD_TEST * loud}
        return Repo(self.folder / f"calc-{copies}-{loud}", CALC | tests | SETTINGS | _filler(copies))

    def library(self) -> Job:
        path, right = "more_itertools/recipes.py", "    return sum(map(pred, iterable))"
        bug, *misses = (right + slip for slip in (" + 1", " - 1", " * 2"))
        files = release("more-itertools", "11.2.1")
        files[path] = files[path].replace(right.encode(), bug.encode())
        goal = "quantify() counts wrongly. Make the tests pass."
        return Job(Repo(self.folder / "library", files), goal, path, [bug, *misses, right])


def _filler(copies: int) -> dict[str, bytes]:
    """Django's own 3,600 files."""
    root = Path(django.__file__).parent
    files = {
        path.relative_to(root): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    return {f"vendor{copy}/{path}": content for copy in range(copies) for path, content in files.items()}


def rows(jobs: Jobs) -> list[Row]:
    return [
        Row("cold, small", jobs.calc(RIGHT), warm=False),
        Row("cold, 3,600 files", jobs.calc(RIGHT, copies=1), warm=False),
        Row("warm, 2 s model, first try", jobs.calc(RIGHT), model_seconds=2),
        Row("warm, 2 s model, second try", jobs.calc(MISS, RIGHT), model_seconds=2),
        Row("warm, instant model, small", jobs.calc(RIGHT), samples=15),
        Row("warm, instant model, 3,600 files", jobs.calc(RIGHT, copies=1), samples=15),
        Row("warm, instant model, 3,600 files, 100 MB of test output", jobs.calc(RIGHT, copies=1, loud=True)),
        Row("warm, instant model, 36,000 files", jobs.calc(RIGHT, copies=10), samples=15),
        Row("warm, instant model, real library, third try", jobs.library, samples=3),
    ]


def compare(row: Row, ours: Ours, peers: Peers, model: Script) -> list[str]:
    """In turns. The first turn fills the caches, and is not counted."""
    job, mine = row.job(), ours.warm if row.warm else ours.cold
    theirs: list[Contender] = [peers.mini_warm] if row.warm else [peers.mini_cold, peers.aider_cold]
    times: dict[Contender, list[float]] = {contender: [] for contender in (mine, *theirs)}
    sent = {}
    for _ in range(row.samples + 1):
        for contender, seconds in times.items():
            seconds.append(contender(job, row.model_seconds))
            sent[contender] = model.request_bytes()
            time.sleep(REST_SECONDS)
    typical = {contender: median(seconds[1:]) for contender, seconds in times.items()}
    best = min(theirs, key=typical.__getitem__)
    return [
        row.name,
        f"{peers.bare_tests(job):.2f}",
        f"{typical[mine]:.2f} (first {times[mine][0]:.2f}, then at most {max(times[mine][1:]):.2f})",
        f"{typical[best]:.2f} ({best.__name__})",
        f"{typical[mine] / typical[best]:.2f}",
        f"{sent[mine]:,} against {min(sent[peer] for peer in theirs):,}",
        f"{ours.take_peak_memory() / 1e6:.0f}" if row.warm else "",
    ]


def main(wanted: list[str]) -> None:
    print("| Work | Bare tests, s | Ours, s | Best peer, s | Ratio | Request bytes | Largest worker's peak, MB |")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Script() as model,
        closing(Peers(Path(scratch), model)) as peers,
        closing(Ours(Path(scratch), model)) as ours,
    ):
        for row in rows(Jobs(Path(scratch))):
            if all(word in row.name for word in wanted):
                print("|", " | ".join(compare(row, ours, peers, model)), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
