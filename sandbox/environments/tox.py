"""The packages that tox.ini installs for every test environment."""

import configparser
import re

# A line with a factor (`py38: mock`), a substitution or an option means something only to tox.
_PLAIN = re.compile(r"[A-Za-z0-9][^:{]*")


def requirements(text: str) -> list[str]:
    settings = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        settings.read_string(text)
    except configparser.Error:
        return []  # tox is not what runs the tests, so its file need not stop them
    return [line for line in settings.get("testenv", "deps", fallback="").splitlines() if _PLAIN.fullmatch(line)]
