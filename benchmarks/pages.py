"""Whether any list, detail or home page, in the admin or the API, slows down as the history grows.

    python -m benchmarks.pages [RUNS] [WORD]

A real run of the demo is copied, with its rows and ten events, to 1,000 runs and to RUNS (100,000). Every page whose
address has WORD in it is then asked of the two SQLite databases in turn. Exit 1 if a ratio is above 1.5.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django

from benchmarks.ledger import COMMAND

SMALL, EVENTS_PER_RUN, PROJECTS, REPEATS, TARGET = 1000, 10, 10, 3, 1.5
FIRST_ID = 10**6
# Of run 500, which both databases have.
RUN, COMMIT = f"z{500:011}", f"{500:010}"
SEARCHES = {
    "/admin/runs/run/": ["state=failed", "project=p3", f"commit={COMMIT}", f"before={RUN}"],
    "/admin/approvals/approvalrequest/": ["state=pending", "project=p3"],
    "/admin/ledger/event/": [f"run={RUN}", "actor=autoplatform", "kind=run.verified", "file=shop/tax.py", "project=p3"],
    "/admin/runs/modelcall/": [f"run={RUN}", "project=p3"],
    "/admin/runs/attempt/": [f"run={RUN}"],
    "/admin/runs/delivery/": ["project=p3"],
    "/api/v1/runs/": ["state=failed", "project=p3", f"commit={COMMIT}"],
    "/api/v1/approvals/": ["state=pending", f"run={RUN}"],
    "/api/v1/events/": [f"run={RUN}", "actor=autoplatform", "file=shop/tax.py", "project=p3"],
    "/api/v1/deliveries/": ["project=p3"],
}


def copy_row(row, numbers, changes):
    """Inserts a copy for each number, with what `changes` gives for it. Plain SQL: the ORM would take many minutes."""
    from django.db import connection

    table = row._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} WHERE id = %s", [row.pk])
        values = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
        names, marks = ", ".join(f'"{name}"' for name in values), ", ".join(["%s"] * len(values))
        copies = (list((values | changes(number)).values()) for number in numbers)
        cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", copies)


def grow(numbers):
    """Adds a run for each number, all on one day. The events' hashes are left wrong: no timed page checks them."""
    from approvals.ledger.models import Checkpoint, Event, EventFile
    from approvals.models import ApprovalRequest
    from runs.models import Attempt, Delivery, ModelCall, Phase, Project, Run

    run, request = Run.objects.earliest("id"), ApprovalRequest.objects.earliest("id")
    projects = list(Project.objects.filter(name__startswith="p").order_by("name"))

    def row(n, step=0):
        return FIRST_ID + n * EVENTS_PER_RUN + step

    def run_id(n):
        return f"z{n:011}"

    def of_run(n):
        return {"id": row(n), "run_id": run_id(n)}

    def named(n):
        return {"run": run_id(n), "project": f"p{n % PROJECTS}"}

    def owned(n):
        return {"project_id": projects[n % PROJECTS].pk}

    def commit(n):
        return {"commit": f"{n:010}" * 4}

    copy_row(
        run, numbers, lambda n: owned(n) | commit(n) | {"id": run_id(n), "state": "succeeded" if n % 7 else "failed"}
    )
    copy_row(Phase.objects.get(run=run), numbers, of_run)
    copy_row(Delivery.objects.get(run=run), numbers, lambda n: of_run(n) | commit(n))
    copy_row(request, numbers, lambda n: named(n) | {"id": row(n)})
    copy_row(Checkpoint.objects.earliest("id"), numbers, lambda n: {"id": row(n), "size": row(n)})
    for step, attempt in enumerate(Attempt.objects.filter(phase__run=run)):
        call = ModelCall.objects.filter(attempt=attempt).earliest("id")
        copy_row(attempt, numbers, lambda n, step=step: {"id": row(n, step), "phase_id": row(n)})
        place = lambda n, step=step: {"id": row(n, step), "phase_id": row(n), "attempt_id": row(n, step)}  # noqa: E731
        copy_row(call, numbers, lambda n, place=place: of_run(n) | owned(n) | place(n))
    for step, event in enumerate(Event.objects.filter(run=run.id).order_by("-id")[:EVENTS_PER_RUN][::-1]):
        copy_row(event, numbers, lambda n, step=step: named(n) | {"id": row(n, step)})
    touched = EventFile.objects.filter(path="shop/tax.py").earliest("id")
    copy_row(touched, numbers, lambda n: {"id": row(n), "event_id": row(n)})
    ApprovalRequest.objects.filter(state="pending").update(state="approved", settled_at=request.created_at)
    ApprovalRequest.objects.filter(pk__gte=row(numbers[-20])).update(state="pending")


def sign_in():
    """Ten projects, and a browser and a token each for an admin and for an auditor who is limited to two of them."""
    from django.test import Client

    from approvals.ledger.actors import SYSTEM
    from approvals.tokens import issue_token
    from approvals.users import add_user
    from runs.actions.projects import add_project
    from runs.models import Project

    demo, clients = Project.objects.get(), {}
    for number in range(PROJECTS):
        add_project(SYSTEM, f"p{number}", demo.repo, demo.version.setup, demo.version.policy)
    for name, role, projects in (("admin", "admin", None), ("limited", "auditor", ["p3", "p9"])):
        user = add_user(name, role, SYSTEM, projects)
        clients[name] = Client(headers={"Host": "localhost", "Authorization": f"Bearer {issue_token(user, SYSTEM)[1]}"})
        clients[name].force_login(user, "django.contrib.auth.backends.ModelBackend")
    return clients


def addresses():
    from django.contrib import admin

    from autoplatform import urls  # noqa: F401  (registers the pages)
    from runs.admin.text import url_of
    from runs.api.urls import RESOURCES

    def newest(model):
        return model._default_manager.order_by("pk").last()

    yield from ("/admin/", "/phone/")
    for model in admin.site._registry:
        yield url_of(model, "changelist")
        yield from [url_of(row)] if (row := newest(model)) else []
    for name, resource in RESOURCES.items():
        if getattr(resource, "queryset", None) is not None and (row := newest(resource.queryset.model)):
            yield from (f"/api/v1/{name}/", f"/api/v1/{name}/{getattr(row, resource.lookup_field)}/")
    yield from (f"{path}?{query}" for path, queries in SEARCHES.items() for query in queries)


def measure(client, address, databases):
    """For each database, the least CPU time of the page, and its number of queries. None if it is not this user's."""
    from django.db import connections

    seconds, queries = [[] for _ in databases], [0 for _ in databases]
    for _ in range(REPEATS):
        for which, database in enumerate(databases):
            connections["default"], database.force_debug_cursor = database, True
            started = time.process_time()
            status = client.get(address).status_code
            seconds[which].append(time.process_time() - started)
            queries[which] = len(database.queries_log)
            if status in (403, 404):
                return None
            assert status == 200, (address, status)
    return [min(each) for each in seconds], queries


def main(home, large, word):
    os.environ |= {"AUTOPLATFORM_HOME": home, "DJANGO_SETTINGS_MODULE": "autoplatform.settings"}
    os.environ.pop("DATABASE_URL", None)
    subprocess.run([COMMAND, "demo"], check=True, stdout=subprocess.DEVNULL)
    django.setup()
    from django.db import connections, transaction

    database, clients = connections["default"], sign_in()
    with transaction.atomic():
        grow(range(SMALL))
    database.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    small, pages = database.copy(), [address for address in addresses() if word in address]
    small.settings_dict["NAME"] = shutil.copy(database.settings_dict["NAME"], Path(home, "small.sqlite3"))
    for hurry in ("journal_mode=MEMORY", "synchronous=OFF", "cache_size=-200000"):
        database.cursor().execute(f"PRAGMA {hurry}")
    with transaction.atomic():
        grow(range(SMALL, large))
    database.close()  # the pages are timed with the product's own settings
    worst = 0
    for name, client in clients.items():
        for address in pages:
            if measured := measure(client, address, [small, database]):
                (few, many), (before, after) = measured
                worst = max(worst, many / few, 2 * TARGET * (after > before))
                figures = f"{few * 1000:6.1f} ms {many * 1000:6.1f} ms  x{many / few:.2f}  {before:2} {after:2} queries"
                print(figures, f"{name:8}", address, flush=True)
    return int(worst > TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(folder, int(sys.argv[1]) if sys.argv[1:] else 100_000, "".join(sys.argv[2:])))
