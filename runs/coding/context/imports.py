"""The files of the repository that a file brings in, found by looking at a few likely paths."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from runs.coding.context.files import WORD, File, Files

_FROM = re.compile(r"^[ \t]*from +([\w.]+) +import +(\([^()]*\)|.*)", re.MULTILINE)
_IMPORT = re.compile(r"^[ \t]*import +(?:static +)?([\w., ]+);?[ \t]*(?:#.*)?$", re.MULTILINE)
_QUOTED = re.compile(r"""\b(?:from|import|require|require_relative|include)[ (]+["']([^"'\n]{1,200})["']""")
_TEST_NAME = re.compile(r"^test[_-]|[_.-](?:test|spec)s?(?=\.)|Tests?(?=\.)")
_ROOTS = ("", "src", "lib", "src/main/java", "src/main/kotlin")
_SCRIPT_ENDINGS = ("", ".js", ".ts", ".tsx", ".jsx", ".mjs", ".cjs", ".rb", "/index.js", "/index.ts")


def imported(files: Files, path: str, file: File) -> Iterator[tuple[str, set[str]]]:
    """Each imported file, with the names by which the importer knows it or its contents."""
    folder, suffix = posixpath.dirname(path), posixpath.splitext(path)[1]
    modules, quoted = _statements(file)
    for module, names in modules:
        if found := _module(files, folder, module, suffix):
            yield found, {*names, module.rpartition(".")[2]}
        if not found or found.endswith("__init__.py"):
            below = (
                (name, _module(files, folder, module + "." * (module[-1] != ".") + name, suffix)) for name in names
            )
            yield from ((inner, {name}) for name, inner in below if inner)
    for name in quoted:
        stems = [posixpath.normpath(posixpath.join(root, name)) for root in (folder, *_ROOTS)]
        # TypeScript imports name the compiled file, and a C header stands for its source.
        guesses = (re.sub(r"\.js$", "", stem) + end for stem in stems for end in (*_SCRIPT_ENDINGS, suffix))
        if found := next((guess for guess in guesses if guess in files), ""):
            yield found, set(WORD.findall(name))


def subjects(files: Files, test: str) -> list[str]:
    """What a test goes with by convention: calc.go with calc_test.go, and the fixtures of its folders."""
    folder, name = posixpath.split(test)
    folders = [folder, folder.replace("src/test", "src/main"), posixpath.dirname(folder), *_ROOTS]
    guesses = [posixpath.join(place, _TEST_NAME.sub("", name)) for place in folders]
    guesses += [posixpath.join(place, "conftest.py") for place in _ancestors(folder) if name.endswith(".py")]
    return [guess for guess in dict.fromkeys(guesses) if guess != test and guess in files]


@lru_cache(maxsize=256)
def _statements(file: File) -> tuple[list[tuple[str, list[str]]], list[str]]:
    text = file.source.text
    modules = [(module, WORD.findall(names)) for module, names in _FROM.findall(text)]
    plain = (part.split() for line in _IMPORT.findall(text) for part in line.split(","))
    return modules + [(words[0], words[2:]) for words in plain if words], _QUOTED.findall(text)


def _module(files: Files, folder: str, module: str, suffix: str) -> str:
    name, ancestors = module.lstrip("."), _ancestors(folder)
    dots = len(module) - len(name)
    stems = (
        posixpath.join(root, *name.split("."))
        for root in (ancestors[dots - 1 : dots] if dots else (*_ROOTS, *ancestors))
    )
    guesses = (guess for stem in stems for guess in (stem + suffix, posixpath.join(stem, "__init__.py")))
    return next((guess for guess in guesses if guess in files), "")


def _ancestors(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]
