"""Bringing the database up to this release before a command uses it."""

import hashlib
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, Error, connection
from filelock import FileLock

Migration = tuple[str, str]  # app label, name

OWN_APPS = ("ledger", "approvals", "runs")
MARK = "autoplatform"
ADVISORY_LOCK = 0x6D696772617465


def prepare_database() -> None:
    """Costs one query where there is nothing to do."""
    shipped = _shipped()
    # Recorded last, so that a set-up that is killed after its last migration still runs its hooks next time.
    finished = (MARK, hashlib.sha256(repr(sorted(shipped)).encode()).hexdigest()[:16])
    connection.ensure_connection()
    applied = applied_migrations()
    refuse_newer(applied)
    if finished in applied and shipped <= applied:
        return
    with _alone():
        applied = applied_migrations()
        if finished in applied and shipped <= applied:
            return
        if not any(app == MARK for app, _ in applied):
            refuse_foreign()
            _record((MARK, "claimed"))
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        _record(finished)


def explain(error: Error) -> str:
    """One sentence for a database that cannot be used. It never holds the password."""
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        return f"Cannot use the database {name} ({cause}). Check the free space and the file, or restore a backup."
    return f"Cannot use the database {name} ({cause}). Check that PostgreSQL is running and DATABASE_URL is right."


@cache
def _shipped() -> set[Migration]:
    return {
        (app.label, module.name)
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    }


def applied_migrations() -> set[Migration]:
    with connection.cursor() as cursor:
        try:
            cursor.execute("SELECT app, name FROM django_migrations")
        except DatabaseError:
            # A table that another process has made since then is found under the lock.
            connection.introspection.table_names(cursor)  # raises if the database itself is at fault
            return set()
        return set(cursor.fetchall())


def _record(migration: Migration) -> None:
    from django.db.migrations.recorder import MigrationRecorder

    MigrationRecorder(connection).record_applied(*migration)


def refuse_newer(applied: set[Migration]) -> None:
    if unknown := sorted(f"{app}.{name}" for app, name in applied - _shipped() if app in OWN_APPS):
        raise CommandError(
            f"The database was written by a newer release (it has the migration {unknown[-1]}). "
            "Upgrade autoplatform, or restore a backup made by this release."
        )


def refuse_foreign() -> None:
    """Many developers have DATABASE_URL set for an application of their own."""
    ours = {"django_migrations", *connection.introspection.django_table_names()}
    if foreign := sorted(set(connection.introspection.table_names()) - ours):
        raise CommandError(
            f"The database {connection.settings_dict['NAME']} belongs to another application (it has the table "
            f"{foreign[0]}). Unset DATABASE_URL, or point it at an empty database."
        )


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
    try:
        yield
    finally:
        connection.close()  # which lets the lock go, whatever state the session is in
