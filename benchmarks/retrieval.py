"""How well, and how fast, the right pattern is found.

    python -m benchmarks.retrieval [--patterns 100000]

It uses a scratch home. With DATABASE_URL it uses that database instead, and rolls back all that it writes.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SETS = ("retrieval.txt", "retrieval-fresh.txt")


def labelled(sets=SETS):
    """Label and situation of each line."""
    from runs.learning.situation import of_failure
    from sandbox.testing.report import Failure, Frame

    for line in "".join(Path(__file__).with_name(name).read_text("utf-8") for name in sets).splitlines():
        if line and not line.startswith("#"):
            label, goal, test, source, place, error, message = (part.strip() for part in line.split(" |"))
            frames = [Frame(path=test.partition("::")[0], line=1, source=source)]
            if place:
                frames.append(Frame(path=place.partition(":")[0], line=1, function=place.partition(":")[2]))
            yield label, of_failure(goal, test, Failure(exception=error, message=message, frames=frames))


def learn(run):
    from runs.learning.patterns import keep

    for label, situation in labelled():
        if label.startswith("learn "):
            keep(run, situation, label, kind="fix", lesson=label.removeprefix("learn "))


def accuracy(project, name):
    """For recurring and for unrelated failures: how many there are, and those that got the wrong answer."""
    from runs.learning.matching import best_match

    found = {"recurring": [], "unrelated": []}
    for label, situation in labelled([name]):
        if not label.startswith("learn "):
            match = best_match(project.pk, situation)
            found["unrelated" if label == "none" else "recurring"].append(
                (label, match.lesson if match else "none", situation)
            )
    return {kind: (len(cases), [case for case in cases if case[0] != case[1]]) for kind, cases in found.items()}


def crowd(run, count):
    """Patterns about other code in the same project. They share the set's errors, words and generic messages."""
    from django.db import connection

    from runs.learning.matching import keys_of
    from runs.models import Pattern

    draw, models = random.Random(0), [situation for _, situation in labelled()]
    words = sorted({word for situation in models for word in situation.words})
    for start in range(0, count, 2000):
        batch = []
        for number in range(start, min(start + 2000, count)):
            model, path = draw.choice(models), f"other/part{number % 3000}.py"
            topic = [*draw.sample(words, 2), *(f"topic{draw.randrange(5000)}" for _ in range(4))]
            fields = vars(model) | {"subjects": [f"work{number}"], "files": [path], "words": topic}
            if model.is_telling:
                fields["signature"] = f"the state of 'thing{number}' is wrong"
            kind = "comment" if number % 10 == 0 else "fix"
            batch.append(
                Pattern(project=run.project, run=run, kind=kind, fingerprint=str(number), lesson="other", **fields)
            )
        Pattern.objects.bulk_create(batch)
        cues = ", ".join(f"({key}, {pattern.pk})" for pattern in batch for key in keys_of(pattern))
        connection.cursor().execute(f"INSERT INTO runs_patterncue (key, row_id) VALUES {cues}")  # the ORM is slow


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def bare_pytest(folder):
    from tests.support.python import PYTHON

    Path(folder, "test_two.py").write_text("def test_one():\n    assert 1\n\n\ndef test_two():\n    assert 2\n")
    return seconds(lambda: subprocess.run([PYTHON, "-m", "pytest", "-q"], cwd=folder, capture_output=True, check=True))


def report(project):
    for name in SETS:
        for kind, (total, wrong) in accuracy(project, name).items():
            print(f"  {name}, {kind}: {total - len(wrong)} of {total} right")
            for label, answer, situation in wrong:
                print(f"    wanted {label}, got {answer}: {situation.error_class}: {situation.signature}")


def measure(count, folder):
    from django.db import connection

    from runs.learning.matching import best_match
    from runs.models import Project, Run

    if connection.vendor == "postgresql":
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    project = Project.objects.create(name="retrieval-benchmark", repo=folder)
    version = project.versions.create(number=1, setup_values={}, policy_values={})
    run = Run.objects.create(project=project, version=version, goal="Benchmark")
    learn(run)
    print("The labelled patterns alone:")
    report(project)
    crowd(run, count)
    if connection.vendor == "postgresql":  # autovacuum, which would do this, cannot see uncommitted rows
        connection.cursor().execute("ANALYZE runs_pattern, runs_patterncue")
    print(f"Among {count:,} more, on {connection.vendor}:")
    report(project)
    times, floors = [], []
    for _ in range(5):  # in turns, so that the machine's load weighs on both alike
        times += [seconds(lambda now=situation: best_match(project.pk, now)) for _, situation in labelled()]
        floors.append(bare_pytest(folder))
    floor = statistics.median(floors)
    print(f"One bare pytest run: {floor * 1000:.0f} ms")
    for name, value in (
        ("median", statistics.median(times)),
        ("95th percentile", statistics.quantiles(times, n=20)[-1]),
    ):
        print(f"Retrieval, {name}: {value * 1000:.1f} ms, {value / floor:.3f} of that")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patterns", type=int, default=100_000)
    count = parser.parse_args().patterns
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        os.environ.update(AUTOPLATFORM_HOME=home, DJANGO_SETTINGS_MODULE="autoplatform.settings")
        import django

        django.setup()
        from django.db import transaction

        from autoplatform.database import prepare_database

        prepare_database()
        with transaction.atomic():
            measure(count, folder)
            transaction.set_rollback(True)


if __name__ == "__main__":
    main()
