"""Times autoplatform, mini-swe-agent and aider side by side. Arguments keep only the rows whose names hold them."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from statistics import median

import django

from benchmarks.contenders import Job, Ours, Peers, Script
from tests.support.repos import BROKEN, CALC, FIXED, GOAL, STILL_WRONG, Repo

SAMPLES = 5
# Between samples, so that what one contender does in the background is not charged to the next.
REST_SECONDS = 1.5
BUG, MISS, RIGHT = (text.splitlines()[1] for text in (BROKEN, STILL_WRONG, FIXED))
Contender = Callable[[Job, float], float]


def filler(copies: int) -> dict[str, bytes]:
    """Django's own 3,600 files."""
    root = Path(django.__file__).parent
    files = {
        path.relative_to(root): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    return {f"vendor{copy}/{path}": content for copy in range(copies) for path, content in files.items()}


def compare(name: str, job: Job, delay: float, ours: Contender, peers: list[Contender], model: Script) -> None:
    times: dict[Contender, list[float]] = {contender: [] for contender in (ours, *peers)}
    sent = {}
    for _ in range(SAMPLES + 1):
        for contender, seconds in times.items():
            seconds.append(contender(job, delay))
            sent[contender] = model.request_bytes()
            time.sleep(REST_SECONDS)
    typical = {contender: median(seconds[1:]) for contender, seconds in times.items()}  # the first fills the caches
    cells = [name, f"{typical[ours]:.2f} s"]
    if peers:
        best = min(peers, key=typical.__getitem__)
        cells += [f"{typical[best]:.2f} s ({best.__name__})", f"{typical[ours] / typical[best]:.2f}"]
        cells.append(f"{sent[ours]:,} against {min(sent[peer] for peer in peers):,} bytes")
    print("|", " | ".join(cells), "|", flush=True)


def main(wanted: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Script() as model,
        closing(Peers(Path(scratch), model)) as peers,
        closing(Ours(Path(scratch), model)) as ours,
    ):

        @cache
        def repo(copies: int) -> Repo:
            settings = {"pytest.ini": "[pytest]\ntestpaths = test_calc.py\n", ".gitignore": "__pycache__/\n.aider*\n"}
            return Repo(Path(scratch, f"repo{copies}"), CALC | settings | filler(copies))

        cold, warm = (ours.cold, [peers.mini_cold, peers.aider_cold]), (ours.warm, [peers.mini_warm])
        rows = {
            "cold, small": (0, [RIGHT], 0, *cold),
            "cold, 3,600 files": (1, [RIGHT], 0, *cold),
            "warm, 2 s model, first try": (0, [RIGHT], 2, *warm),
            "warm, 2 s model, second try": (0, [MISS, RIGHT], 2, *warm),
            "warm, instant model, small": (0, [RIGHT], 0, *warm),
            "warm, instant model, 3,600 files": (1, [RIGHT], 0, *warm),
            "warm, instant model, 36,000 files": (10, [RIGHT], 0, *warm),
        }
        floor = median(peers.bare_tests(Job(repo(0), GOAL, "calc.py", [])) for _ in range(SAMPLES))
        print(f"One bare run of the small repository's tests: {floor:.2f} s")
        for name, (copies, tries, delay, mine, theirs) in rows.items():
            if all(word in name for word in wanted):
                compare(name, Job(repo(copies), GOAL, "calc.py", [BUG, *tries]), delay, mine, theirs, model)


if __name__ == "__main__":
    main(sys.argv[1:])
