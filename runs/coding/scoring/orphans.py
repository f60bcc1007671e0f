"""New Python modules that nothing imports."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from runs.coding.checks.source import ChangedFile
from sandbox.git.tree import Tree

# Found by their place or name, not by an import.
_DISCOVERED = re.compile(
    r"(?:^|/)(?:(?:migrations|versions|commands|templatetags|scripts|bin|docs|examples)/"
    r"|(?:__\w+__|setup|manage|noxfile|admin|apps|models|tasks|wsgi|asgi)\.py$)"
)


def orphans(base: Tree, files: Sequence[ChangedFile]) -> list[str]:
    return [file.path for file in files if _needs_importer(file) and not _is_used(base, files, file)]


def _needs_importer(file: ChangedFile) -> bool:
    is_module = file.is_new and file.suffix == ".py" and not file.is_test
    return is_module and not _DISCOVERED.search(file.path) and "__main__" not in file.after.text


def _is_used(base: Tree, files: Sequence[ChangedFile], module: ChangedFile) -> bool:
    """By an import, or by a dotted name as in settings and entry points."""
    name = PurePosixPath(module.path).stem
    word = re.escape(name)
    use = re.compile(
        rf"^[ \t]*(?:from|import) .*\b{word}\b|^[ \t]+{word},$|\w\.{word}[.:\"']|[\"']{word}[.:\"']", re.MULTILINE
    )
    if any(use.search(file.after.text) for file in files if file is not module and name in file.after.text):
        return True
    changed = {file.path for file in files}
    return any(use.search(hit.text) for hit in base.grep([name]) if hit.path not in changed)
