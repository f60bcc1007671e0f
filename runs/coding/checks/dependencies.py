"""The packages that a project's dependency lists name."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator

from runs.coding.checks.source import ChangedFile, Version
from runs.coding.parsing import PARSE_ERRORS

_REQUIREMENTS = re.compile(r"(?:^|/)(?:[^/]*requirements[^/]*|requirements/[^/]+)\.(?:txt|in)$")
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>~!;@#(]|==)")
_LISTS = re.compile(r"(?i)dependenc|^requires$")
_SETUP_LIST = re.compile(r"_requires?\b\W{0,5}=\s*+(\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]|\{[^{}]*+\})")
_CONFIG_LIST = re.compile(r"(?m)^install_requires *=(.*(?:\n[ \t]+.*)*)")


def declared(version: Version) -> set[str]:
    """Lower-case names with underscores. Empty for a file that is no dependency list, or does not parse."""
    try:
        return {re.sub(r"[-.]", "_", name.lower()) for name in _names(version)} - {"python"}
    except PARSE_ERRORS:
        return set()


def newly_declared(files: Iterable[ChangedFile]) -> list[str]:
    return sorted({name for file in files for name in declared(file.after) - declared(file.before)})


def is_dependency_list(path: str) -> bool:
    names = ("pyproject.toml", "Pipfile", "package.json", "setup.py", "setup.cfg")
    return path.rpartition("/")[2] in names or bool(_REQUIREMENTS.search(path))


def _names(version: Version) -> Iterable[str]:
    if not is_dependency_list(version.path):
        return ()
    match version.path.rpartition("/")[2]:
        case "pyproject.toml":
            return _in_table(tomllib.loads(version.text))
        case "Pipfile":
            return _in_table(tomllib.loads(version.text).get("packages"), listing=True)
        case "package.json":
            return _in_table(json.loads(version.text))
        case "setup.py":
            lists = "".join(_SETUP_LIST.findall(version.text))
            return _required(text for _, text, colon in re.findall(r"([\"'])(.*?)\1(:?)", lists) if not colon)
        case "setup.cfg":
            return _required("\n".join(_CONFIG_LIST.findall(version.text)).split("\n"))
    return _required(version.lines)


def _in_table(table: object, listing: bool = False) -> Iterator[str]:
    """A dependency is a requirement in a list, or the key of a version, below a key such as `dependencies`."""
    if isinstance(table, list) and listing:
        yield from _required(item for item in table if isinstance(item, str))
    for key, value in table.items() if isinstance(table, dict) else ():
        if listing and not isinstance(value, list):
            yield key
        else:
            yield from _in_table(value, listing or bool(_LISTS.search(key)))


def _required(requirements: Iterable[str]) -> list[str]:
    return [found[1] for requirement in requirements if (found := _NAME.match(requirement))]
