"""Content parses as its extension says, unless it did not before or is not meant to."""

import json
import re
import sys
import tomllib
from collections.abc import Callable, Iterator

from runs.coding.checks.ruff import SYNTAX_ERROR, run_ruff
from runs.coding.checks.source import ChangedFile, Version
from runs.coding.checks.submission import Submission
from runs.coding.parsing import FILENAME, PARSE_ERRORS

DEEPEST_YAML = 200

_JSX = re.compile(r"</[A-Za-z][\w.]*>|<[A-Z]\w*[^<>\n]{0,200}/>")
_JAVASCRIPT = re.compile(
    r"^[ \t]*(?:(?:const|let|var) \w+ =|export (?:default|const|function) |function \w+\(|import .{1,200} from ['\"])",
    re.MULTILINE,
)
_ALLOWS_COMMENTS = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.?devcontainer|\.eslintrc|\.babelrc|tslint|deno|biome|turbo|typedoc|pyrightconfig"
    r"|api-extractor|appsettings[^/]*|launchSettings|\.(?:vscode|zed|devcontainer)/.*)\.json$|\.jsonc$"
)
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(_STRING + r"|,(?=\s*+[}\]])")
# `${{ }}` is a workflow's expression, which has to be valid YAML.
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")


def syntax_errors(submission: Submission) -> Iterator[str]:
    for file in submission.written:
        if file.is_fixture:
            continue
        if file.after.is_python:
            yield from _python_errors(file, submission.python)
        elif file.suffix in _FORMATS:
            yield from _data_errors(file)


def _python_errors(file: ChangedFile, python: tuple[int, int]) -> Iterator[str]:
    if (problem := _python_problem(file.after, python)) and not _python_problem(file.before, python):
        text = file.after.text
        if _JSX.search(text) and (_JAVASCRIPT.search(text) or re.search(r"(?:return|=>?)\s*+\(?\s*+<\w", text)):
            yield f"{file.path} holds JSX, not Python. It belongs in a .jsx or .tsx file."
        elif _JAVASCRIPT.search(text):
            yield f"{file.path} is not valid Python ({problem}). JavaScript belongs in a .js or .ts file."
        else:
            yield f"{file.path} is not valid Python: {problem}."


def _python_problem(version: Version, python: tuple[int, int]) -> str:
    if not version.whole_module and python > sys.version_info[:2]:
        [found] = run_ruff([version], ["--select=E9"], python)
        return next((f"line {error.line}: {error.message}" for error in found if error.rule == SYNTAX_ERROR), "")
    return _problem(_python, version)


def _data_errors(file: ChangedFile) -> Iterator[str]:
    name, read = _FORMATS[file.suffix]
    if read is _json and (_ALLOWS_COMMENTS.search(file.path) or (not file.is_new and _problem(_json, file.before))):
        read = _json_with_comments
    is_template = (name == "YAML" or "template" in file.path.lower()) and _TEMPLATE.search(file.after.text)
    problem = "" if is_template else _problem(read, file.after)
    if problem and (file.is_new or not _problem(read, file.before)):
        yield f"{file.path} is not valid {name}: {problem}."


def _problem(read: Callable[[Version], object], version: Version) -> str:
    try:
        read(version)
    except SyntaxError as error:
        return f"line {error.lineno or 1}: {error.msg}"
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    except PARSE_ERRORS as error:
        return " ".join(str(error).split())[:300]
    return ""


def _python(version: Version) -> None:
    """Only the compiler finds an argument named twice, or `await` outside a coroutine."""
    compile(version.content, FILENAME, "exec", dont_inherit=True)


def _json(version: Version) -> None:
    json.loads(version.content, parse_int=str, parse_constant=_no_constant)


def _no_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


def _json_with_comments(version: Version) -> None:
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), version.text)
    json.loads(_LAST_COMMA.sub(lambda found: found[1] or " ", text), parse_int=str)


def _toml(version: Version) -> None:
    tomllib.loads(version.text)


def _yaml(version: Version) -> None:
    """Reads events only: custom tags need no constructor, and aliases are never expanded."""
    import yaml

    depth, anchors = 0, set()
    try:
        for event in yaml.parse(version.text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST_YAML:
                raise RecursionError
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                raise ValueError(f"*{event.anchor} refers to no anchor; quote it if it is text")
            anchors.add(getattr(event, "anchor", None))
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ")) from error


_FORMATS: dict[str, tuple[str, Callable[[Version], None]]] = {
    ".json": ("JSON", _json),
    ".jsonc": ("JSON", _json),
    ".ipynb": ("JSON", _json),
    ".toml": ("TOML", _toml),
    ".yaml": ("YAML", _yaml),
    ".yml": ("YAML", _yaml),
}
