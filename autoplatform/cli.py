"""The console script: Django's command line, on a home that is ready for use."""

import os

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "autoplatform.settings")
    execute_from_command_line()
