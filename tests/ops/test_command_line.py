import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.ops.sentences import refusal
from tests.support.processes import free_port
from tests.support.server import Home

COUNT_RUNS = "from runs.models import Run; print(Run.objects.count())"


def sql(home, statement):
    with closing(sqlite3.connect(home.path / "db.sqlite3")) as database, database:
        return database.execute(statement).fetchall()


def test_commands_that_start_together_prepare_one_private_home(tmp_path, new_database):
    home = Home(tmp_path / "home", **new_database())
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(home.python, [COUNT_RUNS] * 3)) == ["0"] * 3
    assert home.path.stat().st_mode & 0o777 == 0o700


def test_a_prepared_home_loads_neither_migrations_nor_pages(home):
    loaded = home.python("import sys; print(*sys.modules)").split()
    assert not {"runs.migrations.0001_initial", "autoplatform.urls", "runs.admin", "openai"} & set(loaded)


def test_a_set_up_that_was_cut_short_is_finished(home):
    sql(home, "DELETE FROM django_migrations WHERE app = 'autoplatform' AND name != 'claimed'")
    sql(home, "DELETE FROM auth_permission")
    home.python("pass")
    assert sql(home, "SELECT * FROM auth_permission")


def test_a_database_from_a_newer_release_is_refused(home):
    sql(home, "INSERT INTO django_migrations (app, name, applied) VALUES ('runs', '0099_later', '2030-01-01')")
    assert "newer release" in refusal(home.command("serve"))


def test_another_applications_database_is_left_alone(home, postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE TABLE shop_order (id integer)")
        assert "shop_order" in refusal(home.command("worker", DATABASE_URL=url))
        assert database.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (1,)


def test_an_unreachable_database_is_one_sentence_without_the_password(home):
    said = refusal(home.command("worker", DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/platform"))
    assert "DATABASE_URL" in said and "hunter2" not in said


def test_a_damaged_database_is_one_sentence_and_is_not_overwritten(home):
    (home.path / "db.sqlite3").write_text("not a database" * 100)
    assert "restore a backup" in refusal(home.command("worker"))
    assert (home.path / "db.sqlite3").read_text() == "not a database" * 100


def test_missing_git_is_one_sentence(home, tmp_path):
    assert "Install git" in refusal(home.command("worker", PATH=str(tmp_path)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me@127.0.0.1/shop"),
        ("DATABASE_URL", "postgresql://me:a#b@127.0.0.1:port/x"),
        ("AUTOPLATFORM_PUBLIC_URL", "platform.example.com"),
        ("AUTOPLATFORM_PUBLIC_URL", "https://example.com/platform"),
        ("AUTOPLATFORM_LEASE_SECONDS", "soon"),
        ("AUTOPLATFORM_LOG_FORMAT", "xml"),
        ("AUTOPLATFORM_HOME", "/dev/null/home"),
    ],
)
def test_a_bad_variable_is_named(home, name, value):
    assert name in refusal(home.command("worker", **{name: value}))


def test_a_shared_folder_is_not_taken_for_a_home(home, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    assert "AUTOPLATFORM_HOME" in refusal(home.command("worker", AUTOPLATFORM_HOME=str(shared)))
    assert shared.stat().st_mode & 0o7777 == 0o1777


def test_help_shows_the_products_commands_and_needs_no_database(home):
    shown = home.output("--help", DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/absent")
    rows = [line for line in shown.splitlines() if line.startswith("  ")]
    assert len({row.index(row.split(maxsplit=1)[1]) for row in rows}) == 1
    commands = {row.split()[0] for row in rows}
    assert {"demo", "run", "serve", "worker", "adduser", "audit", "doctor", "backup"} <= commands
    assert "makemigrations" not in commands


def test_a_narrow_console_shows_what_it_can(home):
    shown = home.output("shell", "--no-imports", "-c", "print('\\N{CROSS MARK} failed')", PYTHONIOENCODING="ascii")
    assert shown == "\\u274c failed\n"


def test_nothing_is_imported_from_the_current_folder(home, tmp_path):
    project = tmp_path / "project"
    for package in ("runs", "sandbox", "approvals", "their_site"):
        (project / package).mkdir(parents=True)
        (project / package / "__init__.py").write_text("raise SystemExit('imported')")
    theirs = {"PYTHONPATH": ".", "DJANGO_SETTINGS_MODULE": "their_site.settings"}
    assert home.output("shell", "--no-imports", "-c", COUNT_RUNS, cwd=project, **theirs) == "0\n"
