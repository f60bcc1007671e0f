"""A long history, made by copying the rows of a real run of the demo. Django must be set up first."""

EVENTS_PER_RUN, PROJECTS = 10, 10
FIRST_ID = 10**6


def run_id(n):
    return f"z{n:011}"


def commit_id(n):
    return f"{n:010}" * 4


def add_projects():
    from approvals.ledger.actors import SYSTEM
    from runs.actions.projects import add_project
    from runs.models import Project

    demo = Project.objects.get()
    for number in range(PROJECTS):
        add_project(SYSTEM, f"p{number}", demo.repo, demo.version.setup, demo.version.policy)


def add_runs(numbers):
    """One for each number, all on one day. The last 20 have a pending request."""
    from approvals.models import ApprovalRequest
    from runs.models import Attempt, Delivery, ModelCall, Phase, Project, Run

    run, request = Run.objects.earliest("id"), ApprovalRequest.objects.earliest("id")
    projects = list(Project.objects.filter(name__startswith="p").order_by("name"))

    def of_run(n):
        return {"id": _row(n), "run_id": run_id(n)}

    def owned(n):
        return {"project_id": projects[n % PROJECTS].pk}

    def identity(n):
        state = "succeeded" if n % 3 else "failed"
        return {"id": run_id(n), "commit": commit_id(n), "state": state, "submitter_name": f"user{n % 8}"}

    _copy(run, numbers, lambda n: owned(n) | identity(n))
    _copy(Phase.objects.get(run=run), numbers, of_run)
    _copy(Delivery.objects.get(run=run), numbers, lambda n: of_run(n) | {"commit": commit_id(n)})
    _copy(request, numbers, lambda n: _named(n) | {"id": _row(n)})
    for step, attempt in enumerate(Attempt.objects.filter(phase__run=run)):

        def place(n, step=step):
            return {"id": _row(n, step), "phase_id": _row(n)}

        call = ModelCall.objects.filter(attempt=attempt).earliest("id")
        _copy(attempt, numbers, place)
        _copy(call, numbers, lambda n, place=place: of_run(n) | owned(n) | place(n) | {"attempt_id": place(n)["id"]})
    copies = ApprovalRequest.objects.filter(pk__gte=FIRST_ID)
    copies.filter(state="pending").update(state="approved", settled_at=request.created_at)
    copies.filter(pk__gte=_row(numbers[-20])).update(state="pending")


def add_events(numbers):
    """Ten for each of these runs. Their hashes are left wrong, so the ledger can then only be read."""
    from approvals.ledger.models import Checkpoint, Event, EventFile
    from runs.models import Run

    events = Event.objects.filter(run=Run.objects.earliest("id").id).order_by("-id")[:EVENTS_PER_RUN]
    for step, event in enumerate(events[::-1]):
        _copy(event, numbers, lambda n, step=step: _named(n) | {"id": _row(n, step)})
    touched = EventFile.objects.filter(path="shop/tax.py").earliest("id")
    _copy(touched, numbers, lambda n: {"id": _row(n), "event_id": _row(n)})
    _copy(Checkpoint.objects.earliest("id"), numbers, lambda n: {"id": _row(n), "size": _row(n)})


def _row(n, step=0):
    return FIRST_ID + n * EVENTS_PER_RUN + step


def _named(n):
    return {"run": run_id(n), "project": f"p{n % PROJECTS}"}


def _copy(row, numbers, changes):
    """Inserts a copy for each number, with what `changes` gives for it. Plain SQL: the ORM would take many minutes."""
    from django.db import connection

    table = row._meta.db_table
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} WHERE id = %s", [row.pk])
        values = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
        names, marks = ", ".join(f'"{name}"' for name in values), ", ".join(["%s"] * len(values))
        copies = (list((values | changes(number)).values()) for number in numbers)
        cursor.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", copies)
