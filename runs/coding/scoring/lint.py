"""ruff's findings: real defects and runaway complexity, never taste."""

import re
from collections.abc import Iterator, Sequence

from runs.coding.checks.ruff import SYNTAX_ERROR, Diagnostic, run_ruff
from runs.coding.checks.source import ChangedFile, Version
from runs.coding.scoring.findings import Flaw, Locator, added_flaws

MOST_COMPLEX = 20

# Tests misuse the language on purpose, so there only these count.
_ANYWHERE = ("F631", "F70", "F811", "F821", "F823", "T100", "PLE2502")
_DEFECTS = (
    *("F404", "F407", "F50", "F52", "F60", "F62", "F63", "F822", "F901", "E722", "W605", "C901"),
    *("B002", "B006", "B012", "B015", "B016", "B020", "B025", "B029", "B030", "B032", "B035", "PLE0", "PLE1"),
)
# Often a slip and often meant (a re-export, a fixture), and a patch has no way to say which.
_REMARKS = ("F401", "F841")
# ruff's port of bandit's graver rules, for syntax that is newer than the Python that bandit runs on.
_SECURITY = ("S102", "S301", "S302", "S307", "S324", "S501", "S506", "S602", "S604", "S605", "S608")


def lint(files: Sequence[ChangedFile]) -> list[Flaw]:
    if not files:
        return []
    rules = ",".join((*_ANYWHERE, *_DEFECTS, *_REMARKS, *_SECURITY))
    versions = [version for file in files for version in (file.before, file.after)]
    found = run_ruff(versions, [f"--select={rules}", f"--config=lint.mccabe.max-complexity={MOST_COMPLEX}"])
    before: list[Flaw] = []
    after: list[Flaw] = []
    for file, old, new in zip(files, found[::2], found[1::2], strict=True):
        # ruff says nothing else about a file that it cannot parse, so its old flaws would all look new.
        if any(diagnostic.rule == SYNTAX_ERROR for diagnostic in old) and not file.before.whole_module:
            lines = file.after.lines
            new = [d for d in new if d.line <= len(lines) and lines[d.line - 1].strip() in file.added]
        # A name that was undefined before comes from somewhere that ruff cannot see, as gettext's `_` does.
        injected = {diagnostic.message for diagnostic in old if diagnostic.rule == "F821"}
        before += _flaws(file, file.before, old)
        after += _flaws(file, file.after, [diagnostic for diagnostic in new if diagnostic.message not in injected])
    return added_flaws(before, after)


def is_security(flaw: Flaw) -> bool:
    return flaw.rule in _SECURITY


def _flaws(file: ChangedFile, version: Version, diagnostics: Sequence[Diagnostic]) -> Iterator[Flaw]:
    locator = Locator(version)
    for rule, line, message in diagnostics:
        if _applies(file, version, Diagnostic(rule, line, message)):
            yield locator.flaw(rule, line, message, cost=0 if rule in _REMARKS else 1)


def _applies(file: ChangedFile, version: Version, diagnostic: Diagnostic) -> bool:
    rule, line, message = diagnostic
    if rule == "F811":
        # Only a second definition loses code. A second import, or an argument named after a fixture, does not.
        defined = re.match(r"\s*(?:async def|def|class) (\w+)", version.lines[line - 1])
        return bool(defined and f"`{defined[1]}`" in message)
    if rule in _SECURITY:
        return not file.is_test and not file.after.whole_module
    if rule == "F401" and file.name == "__init__.py":
        return False
    return rule.startswith(_ANYWHERE) or not (file.is_test or rule == SYNTAX_ERROR)
