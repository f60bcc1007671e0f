import json
from zipfile import ZipFile

import pytest

from tests.ops.sentences import refusal
from tests.support.server import Home

EDIT_THE_LEDGER = "from django.db import connection; connection.cursor().execute('DELETE FROM ledger_event')"


@pytest.fixture
def backup(home, tmp_path):
    home.output("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_restored_home_has_the_users_the_ledger_and_its_key(tmp_path, new_database):
    old, new = Home(tmp_path / "old", **new_database()), Home(tmp_path / "new", **new_database())
    token = old.output("adduser", "ada", "--role", "admin").split()[-1]
    old.output("audit", "export", tmp_path / "export.jsonl")
    old.output("backup", tmp_path / "backup.zip")
    assert (tmp_path / "backup.zip").stat().st_mode & 0o777 == 0o600

    new.output("doctor")  # as anyone would first; it prepares the database
    new.output("restore", tmp_path / "backup.zip")

    assert new.python(f"from approvals.tokens import authenticate; print(authenticate({token!r}))") == "ada"
    new.output("audit", "verify")
    new.output("audit", "verify", tmp_path / "export.jsonl")
    assert new.command("shell", "-c", EDIT_THE_LEDGER).returncode != 0
    new.output("adduser", "bob", "--role", "auditor")


def test_a_database_in_use_is_never_replaced(home, backup):
    home.output("adduser", "ada", "--role", "admin")
    assert "nothing was changed" in refusal(home.command("restore", backup))


def test_an_earlier_backup_is_never_replaced(home, backup):
    before = backup.read_bytes()
    assert "exists" in refusal(home.command("backup", backup))
    assert backup.read_bytes() == before


def test_a_damaged_backup_is_refused(home, backup):
    content = bytearray(backup.read_bytes())
    content[len(content) // 2] ^= 0xFF
    backup.write_bytes(content)
    assert "damaged" in refusal(home.command("restore", backup))


@pytest.mark.parametrize(
    ("manifest", "said"),
    [
        ({"vendor": "PostgreSQL", "migrations": []}, "Set DATABASE_URL"),
        ({"vendor": "SQLite", "migrations": [["runs", "0099_later"]]}, "newer release"),
    ],
)
def test_a_backup_that_does_not_fit_is_refused(home, tmp_path, manifest, said):
    with ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("autoplatform.json", json.dumps(manifest))
    assert said in refusal(home.command("restore", tmp_path / "other.zip"))
