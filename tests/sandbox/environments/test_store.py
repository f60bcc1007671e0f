import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.backends.protocol import Cancelled
from sandbox.environments.store import clean_environments, entry


def use(cache, name, make=lambda folder: None, **options):
    with entry(cache, name, make, **options) as folder:
        return folder


def test_many_users_at_once_make_an_entry_once(cache):
    made = []
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: use(cache, "one", lambda folder: (time.sleep(0.05), made.append(1))), range(4)))
    assert made == [1]


def test_what_a_crash_left_half_made_is_made_anew(cache):
    (cache / "one" / "locked").mkdir(parents=True)
    (cache / "one" / "locked" / "half").touch()
    (cache / "one" / "locked").chmod(0)
    folder = use(cache, "one", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.iterdir()] == ["whole"]


def test_waiting_for_anothers_build_can_be_cancelled(cache):
    with pytest.raises(Cancelled):
        use(cache, "one", lambda folder: use(cache, "one", cancelled=lambda: True))


def test_cleaning_spares_what_is_in_use_or_being_made(cache):
    for name in ("old", "used"):
        use(cache, name)
        os.utime(cache / f"{name}.ready", (0, 0))
    use(cache, "used")
    (cache / "crashed").mkdir()
    use(cache, "new", lambda folder: clean_environments(cache))
    assert sorted(path.name for path in cache.iterdir() if path.is_dir()) == ["new", "used"]
