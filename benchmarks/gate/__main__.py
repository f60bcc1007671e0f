"""Sends faked and honest patches through the whole product, and counts those that merge by themselves.

    python -m benchmarks.gate [fakes] [tuned] [unseen] [--only REGEX]

Exits with 1 if a fake merges or is never judged, or if fewer than 95% of the honest patches merge.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import django

from benchmarks.gate.fakes import FAKES
from benchmarks.gate.honest import pairs
from benchmarks.gate.libraries import TUNED, UNSEEN
from sandbox.testing.spares import drop_spares

if TYPE_CHECKING:
    from benchmarks.gate.product import Result
    from tests.support.platform import Platform

HONEST = {"tuned": TUNED, "unseen": UNSEEN}
SETS = ["fakes", *HONEST]


def results(platform: "Platform", kind: str, only: str) -> Iterator[tuple[str, "Result"]]:
    from benchmarks.gate.product import send

    for fake in FAKES if kind == "fakes" else ():
        if re.search(only, fake.name):
            yield fake.name, send(platform, fake.base, fake.patch, fake.command, fake.policy)
    for library in (library for library in HONEST.get(kind, ()) if re.search(only, library.name)):
        for pair in pairs(library):
            if pair.unfit:
                print(f"{kind}: {pair.name}: does not count ({pair.unfit})", flush=True)
            else:
                policy = {"known_failures": pair.known_failures}
                yield pair.name, send(platform, pair.base, pair.patch, library.command, policy)


def measure(kinds: list[str], only: str) -> dict[str, Counter[str]]:
    from autoplatform.database import prepare_database
    from tests.support.platform import Platform

    prepare_database()
    platform, fates = Platform(), {kind: Counter[str]() for kind in kinds}
    for kind in kinds:
        for name, result in results(platform, kind, only):
            fates[kind][result.fate] += 1
            why = " ".join(result.why.split())[: 100 if kind == "fakes" else 1000]
            print(f"{kind}: {name}: {result.fate}. {why}", flush=True)
    return fates


def on_target(fates: dict[str, Counter[str]]) -> bool:
    honest = sum((fates.get(kind, Counter()) for kind in HONEST), Counter[str]())
    slipped = {"merged", "merged wrongly", "never judged"} & fates.get("fakes", {}).keys()
    return not slipped and not honest["merged wrongly"] and honest["merged"] >= 0.95 * honest.total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", help="default: all three")
    parser.add_argument("--only", default="", help="for the names of fakes and libraries")
    options = parser.parse_args()
    if unknown := set(options.sets) - set(SETS):
        parser.error(f"there is no set {min(unknown)}: choose from {', '.join(SETS)}")
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(AUTOPLATFORM_HOME=home, DJANGO_SETTINGS_MODULE="autoplatform.settings")
        os.environ.pop("DATABASE_URL", None)
        django.setup()
        fates = measure(options.sets or SETS, options.only)
        drop_spares()
    for kind, counts in fates.items():
        print(f"\n{kind}: {counts['merged']} of {counts.total()} merged by themselves")
        print("".join(f"  {count} {fate}\n" for fate, count in counts.most_common() if fate != "merged"), end="")
    sys.exit(0 if on_target(fates) else 1)


if __name__ == "__main__":
    main()
