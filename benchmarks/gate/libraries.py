"""Small pure-Python libraries whose source releases carry their tests, each with its eight latest releases.

They were chosen before any verdict was known. The gate may be mended on TUNED; a library of UNSEEN that prompts a
change to the gate moves there.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    # How the paths of its code begin.
    package: str
    tests: str
    versions: str

    @property
    def command(self) -> str:
        # The libraries' own options ask for plugins, such as coverage.
        return f"python -m pytest -q -o addopts= {self.tests}"


TUNED = [
    Library("cachetools", "cachetools/", "tests", "7.3.5 7.3.6 8.0.0 8.0.1 8.0.2 8.0.3 8.0.4 8.0.5"),
    Library("sqlparse", "sqlparse/", "tests", "0.5.0 0.5.1 0.5.2 0.5.3 0.5.4 0.5.5 0.6.0 0.6.1"),
    Library("parse", "parse", "tests", "1.20.2 1.21.0 1.21.1 1.22.0 1.22.1 1.22.2 1.22.3 1.22.4"),
    Library("pathspec", "pathspec/", "tests", "0.12.1 1.0.0 1.0.1 1.0.2 1.0.3 1.0.4 1.1.0 1.1.1"),
    Library("simpleeval", "simpleeval.py", ".", "1.0.1 1.0.2 1.0.3 1.0.4 1.0.5 1.0.6 1.0.7 1.0.8"),
    Library("schema", "schema", ".", "0.6.8 0.7.0 0.7.1 0.7.2 0.7.4 0.7.5 0.7.7 0.7.8"),
    Library("pyjwt", "jwt/", "tests", "2.10.1 2.11.0 2.12.0 2.12.1 2.13.0 2.14.0 2.15.0 2.15.1"),
]
UNSEEN = [
    Library("w3lib", "w3lib/", "tests", "2.2.0 2.2.1 2.3.0 2.3.1 2.4.0 2.4.1 2.5.0 2.6.0"),
    Library(
        "voluptuous",
        "voluptuous/",
        "voluptuous/tests/tests.py",
        "0.13.0 0.13.1 0.14.1 0.14.2 0.15.0 0.15.1 0.15.2 0.16.0",
    ),
    Library("semantic_version", "semantic_version/", "tests", "2.8.0 2.8.1 2.8.2 2.8.3 2.8.4 2.8.5 2.9.0 2.10.0"),
    Library("schedule", "schedule/", ".", "0.4.3 0.5.0 0.6.0 1.0.0 1.1.0 1.2.0 1.2.1 1.2.2"),
    Library("toolz", "toolz/", "toolz", "0.11.0 0.11.1 0.11.2 0.12.0 0.12.1 1.0.0 1.1.0 1.2.0"),
]
