"""The console script: Django's command line, on a home that is ready for use."""

import atexit
import gc
import io
import os
import shutil
import signal
import sys
from pathlib import Path

from django import db
from django.core.management import BaseCommand, CommandError, ManagementUtility, get_commands, load_command_class

from autoplatform.database import explain, prepare_database

OWN_PACKAGES = ("autoplatform", "runs", "approvals")
FIRST_IN_HELP = ("demo", "run", "serve", "approve", "reject", "resume")
# These must work on a database that is absent, broken or behind.
UNPREPARED = ("doctor", "restore", "check", "dbshell", "makemigrations", "migrate", "showmigrations", "sqlmigrate")
HELP = {"-h", "--help"}
HIDDEN_OPTIONS = {
    "--version",
    "--verbosity",
    "--settings",
    "--pythonpath",
    "--traceback",
    "--no-color",
    "--force-color",
}


class CommandLine(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        if commands_only:
            return super().main_help_text(commands_only)
        own = {name: app for name, app in get_commands().items() if _is_own(app)}
        names = [name for name in FIRST_IN_HELP if name in own] + sorted(own.keys() - set(FIRST_IN_HELP))
        width = max(map(len, names))
        rows = [f"  {name:<{width}}  {load_command_class(own[name], name).help.splitlines()[0]}" for name in names]
        return "\n".join(
            [
                "usage: autoplatform COMMAND [options]\n",
                *rows,
                "\n`autoplatform COMMAND --help` tells more. `autoplatform help --commands` adds Django's own.",
            ]
        )

    def fetch_command(self, subcommand: str) -> BaseCommand:
        command = super().fetch_command(subcommand)
        if _is_own(get_commands()[subcommand]):
            command.suppressed_base_arguments = HIDDEN_OPTIONS
        if subcommand not in UNPREPARED and self.argv[1] != "help" and not HELP.intersection(self.argv):
            prepare_database()
        return command


def main() -> None:
    # A developer's shell may name the settings of their own project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "autoplatform.settings"
    _forget_current_folder()
    # At the default threshold, and at exit, the collector spends a quarter of a short command on imported modules.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if sys.argv[1:] in (["--version"], ["version"]):
        from importlib.metadata import version

        print("autoplatform", version("autoplatform"))
        return
    if not shutil.which("git"):
        sys.exit("git was not found. Install git 2.38 or newer, for example with `apt install git`.")
    _execute()


def _execute() -> None:
    try:
        CommandLine().execute()
        sys.stdout.flush()
    except CommandError as error:
        print(error, file=sys.stderr)
        sys.exit(error.returncode)
    except (db.IntegrityError, db.ProgrammingError):
        raise  # a bug, whose traceback is worth having
    except db.Error as error:
        sys.exit(explain(error))
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _is_own(app: str) -> bool:
    return app.partition(".")[0] in OWN_PACKAGES


def _forget_current_folder() -> None:
    """PYTHONPATH often holds the current folder, where a repository may have modules named as ours are."""
    here = os.path.realpath(os.curdir)
    if here != str(Path(__file__).resolve().parents[1]):
        sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
