"""A backup is one zip file: the database as of one moment, and this home's keys. All else is a cache."""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import zlib
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection

from approvals.commands import Error
from approvals.ledger.checkpoints import witness_path
from approvals.ledger.models import Event
from autoplatform.database import applied_migrations, prepare_database, refuse_foreign, refuse_newer
from autoplatform.server.broker import ring

MANIFEST, DATABASE = "autoplatform.json", "database"
KEYS = ("secret-key", "signing-key")


def back_up(target: Path) -> None:
    """Safe while the server runs. The file appears only once it is whole."""
    if target.exists():
        raise Error(f"{target} exists already. Name a new file.", returncode=2)
    with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as scratch:
        dump, draft = Path(scratch, DATABASE), Path(scratch, "draft")
        _dump(dump)
        draft.touch(mode=0o600)
        with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            manifest = {"vendor": connection.display_name, "migrations": sorted(applied_migrations())}
            archive.writestr(MANIFEST, json.dumps(manifest))
            for file in (dump, *(settings.HOME / name for name in KEYS)):
                if file.exists():
                    archive.write(file, file.name)
        _put(draft, target)


def restore(source: Path) -> None:
    """Only into a home and a database that hold nothing, so that a slip of the hand loses nothing."""
    if ring():
        raise Error("Workers are running in this home. Stop them, then restore.")
    _refuse_used()
    with tempfile.TemporaryDirectory(prefix="restore-", dir=settings.HOME) as scratch:
        unpacked = Path(scratch)
        _unpack(source, unpacked)
        # Keys first: a restore that is cut short can be repeated as long as the database is empty.
        for name in KEYS:
            if (unpacked / name).exists():
                (unpacked / name).chmod(0o600)
                _put(unpacked / name, settings.HOME / name)
        witness_path().unlink(missing_ok=True)  # of the database that was lost, which the backup is behind
        _load(unpacked / DATABASE)
    prepare_database()


def _refuse_used() -> None:
    refuse_foreign()
    tables = connection.introspection.table_names()
    if any(model._meta.db_table in tables and model._default_manager.exists() for model in (Event, User)):
        raise Error(
            "This database is in use, and nothing was changed. "
            "Restore into a new AUTOPLATFORM_HOME or, on PostgreSQL, an empty database."
        )


def _unpack(source: Path, folder: Path) -> None:
    try:
        with ZipFile(source) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if (vendor := manifest["vendor"]) != connection.display_name:
                remedy = "Unset DATABASE_URL" if vendor == "SQLite" else "Set DATABASE_URL to an empty database"
                raise Error(f"This backup is of a {vendor} database. {remedy} to restore it.", returncode=2)
            refuse_newer({(app, name) for app, name in manifest["migrations"]})
            archive.extractall(folder, [DATABASE, *set(KEYS).intersection(archive.namelist())])
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error):
        problem = f"{source} is damaged, or is no backup. Give a file that `autoplatform backup` wrote."
        raise Error(problem, returncode=2) from None


def _dump(file: Path) -> None:
    if connection.vendor == "postgresql":
        _postgresql("pg_dump", "--format=custom", "--compress=0", f"--file={file}")
        return
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(file)])  # unlike a copy, it carries no trace of purged text


def _load(file: Path) -> None:
    if connection.vendor == "sqlite":
        with connection.wrap_database_errors, closing(sqlite3.connect(file)) as dump:
            dump.backup(connection.connection)
        return
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
    _postgresql("pg_restore", "--single-transaction", "--clean", "--if-exists", "--no-owner", "--no-acl", str(file))


def _postgresql(program: str, *arguments: str) -> None:
    if not shutil.which(program):
        raise Error(f"{program} was not found. Install PostgreSQL's client, in the server's version or newer.")
    (_, *server, name), secrets = connection.client.settings_to_cmd_args_env(connection.settings_dict, [])
    command = [program, *server, "--no-password", f"--dbname={name}", *arguments]
    done = subprocess.run(command, env=os.environ | (secrets or {}), capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Error(" ".join(done.stderr.split()))


def _put(draft: Path, target: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    draft.replace(target)
