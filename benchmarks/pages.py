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

from benchmarks import history
from benchmarks.ledger import COMMAND

SMALL, REPEATS, TARGET = 1000, 5, 1.5
# Of run 500, which both databases have.
RUN, COMMIT = history.run_id(500), history.commit_id(500)[:10]
SEARCHES = {
    "/admin/runs/run/": ["state=failed", "project=p3", f"commit={COMMIT}", f"before={RUN}"],
    "/admin/approvals/approvalrequest/": ["state=pending", "project=p3"],
    "/admin/ledger/event/": [f"run={RUN}", "actor=autoplatform", "kind=run.verified", "file=shop/tax.py", "project=p3"],
    "/admin/runs/modelcall/": [f"run={RUN}", "project=p3"],
    "/admin/runs/attempt/": [f"run={RUN}"],
    "/admin/runs/delivery/": ["project=p3"],
    "/api/v1/runs/": ["state=failed", "project=p3", f"commit={COMMIT}", "submitter=user7", f"cursor={RUN}"],
    **{f"/api/v1/{name}/": ["project=p3", f"run={RUN}"] for name in ("phases", "attempts", "calls", "deliveries")},
    "/api/v1/approvals/": ["state=pending", f"run={RUN}"],
    "/api/v1/events/": [f"run={RUN}", "actor=autoplatform", "file=shop/tax.py", "project=p3"],
}


def grow(numbers):
    history.add_runs(numbers)
    history.add_events(numbers)


def sign_in():
    """A browser and a token each, for an admin and for an auditor who is limited to two projects."""
    from django.test import Client

    from approvals.ledger.actors import SYSTEM
    from approvals.tokens import issue_token
    from approvals.users import add_user

    clients = {}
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

    history.add_projects()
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
