import io

from django.core.management import CommandError, call_command


def command(*arguments):
    """Runs a command in the test's own process. Gives its exit status, and what it printed or failed with."""
    out = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=io.StringIO())
    except CommandError as error:
        return error.returncode, str(error)
    return 0, out.getvalue().strip()
