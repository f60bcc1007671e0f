"""Which file a line of a reply names, through the decoration that models put around it."""

import re
from collections.abc import Callable, Iterator

Exists = Callable[[str], bool]

LONGEST = 400
DOCUMENTS = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt", ".log", ".out")
_DECORATION = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(.+?)\s*:",
        r"(?:#{1,6} ?|// ?|-- |[-*>] |\d+[.)] )\s*(.+)",
        r"(?:<!--|/\*|-{3,}|={3,}>?)\s*(.+?)\s*(?:-->|\*/|-{3,}|<?={3,})",
        r"\*{1,3}(.+?)\*{1,3}",
        r"(?:`+|[\"'<\[])([^`]+?)(?:`+|[\"'>\]])",
        r"\[(.+)\]\(.+\)",
        r"\**(?:(?:new|updated|fixed|corrected|modified) )?(?:file ?(?:name|path)?|path)\**(?::\**| )\s*(.+)",
        r"(?:new|updated|fixed|corrected|modified|final) (\S+)",
        r"(.+?) \((?:new|updated|fixed|corrected|modified|whole|full|complete|excerpt)[\w ]*\)",
        r"(?:\.|/?path/to)/(.+)",
    )
]
_FILE_NAME = re.compile(r"[^\s`*\"<>|]*(?:\.[A-Za-z][\w-]*|/[\w.-]+)")
_SPACED_NAME = re.compile(r"[^\s`*\"<>|:,.]+(?: [^\s`*\"<>|:]+){1,7}\.[A-Za-z]\w{0,9}")
_BARE_NAME = re.compile(r"[a-z][\w-]*|[A-Z][a-z]+file|[A-Z][A-Z0-9_-]{2,}")
_PROSE = re.compile(
    r"(?i)\b(?:here|the|this|is|in|to|of|for|and|or|then|with|i|now|see|run|update|fix|create|add|edit|change|replace"
    r"|before|after|becomes?|old|new|output|result|example|usage|code|solution|answer|note|python|bash|diff|search)"
    r"(?: |$)"
)
_ENDINGS = re.findall(
    r"\w+", "py pyi js jsx ts tsx go rs java rb c h cpp md rst txt toml yaml yml cfg ini html css sql sh"
)
# The name in the prompt's example, which small models copy.
_EXAMPLE = re.compile(r"path/to/file(?:\.\w+)?\W*$")
_MENTION = re.compile(r"`([^`]+)`|([\w./-]+\.[A-Za-z]\w*)")
_CREATES = re.compile(
    r"(?i)(?<!you can )(?<!you could )\b(?:create|creating|new (?:file|module)|save (?:\w+ ){0,3}as|add(?: a file)? `)"
)


def file_names(text: str) -> list[str]:
    """The words of a text that are plainly files, unlike `math.floor` or `e.g`."""
    words = (word.rstrip(".") for word in re.findall(r"[\w./-]+", text))
    return [word for word in words if word.partition(".")[2] and word.rpartition(".")[2] in _ENDINGS]


def undecorated(line: str) -> Iterator[str]:
    """The line, and what is left of it as each layer of decoration comes off."""
    text: str | None = line.strip()
    while text and len(text) <= LONGEST:
        yield text
        text = next((found[1].strip() for pattern in _DECORATION if (found := pattern.fullmatch(text))), None)


def named_path(line: str, exists: Exists) -> str:
    """The path, if the line is nothing but a file's name; else empty."""
    layers = list(undecorated(line))
    if not layers:
        return ""
    name = layers[-1]
    # Models write a file that they were shown as /calc.py, as shop\calc.py, or with Markdown's escapes.
    spellings = [name.removeprefix("/"), name.replace("\\", "/"), name.replace("\\_", "_")]
    if known := next(filter(exists, [*layers, *spellings]), ""):
        return known
    if _EXAMPLE.search(line):
        return ""
    # Brackets may be part of a name, as in pages/[id].js.
    if _FILE_NAME.fullmatch(name):
        return "" if "://" in name or name.endswith(")") else name
    if _SPACED_NAME.fullmatch(name):
        is_sentence = _PROSE.match(name) or _CREATES.search(name) or exists(name.rpartition(" ")[2])
        return "" if is_sentence and f"`{name}`" not in line and "/" not in name.partition(" ")[0] else name
    if _PROSE.search(name):
        return ""
    labelled = name == layers[0] or f"`{name}`" in line or name.endswith("file")
    return name if labelled and _BARE_NAME.fullmatch(name) else ""


def mentioned_path(sentence: str, exists: Exists) -> tuple[str, bool]:
    """The one file that a sentence speaks of, and whether it says that the file is to be created."""
    names = {(quoted or bare).removeprefix("./") for quoted, bare in _MENTION.findall(sentence[-LONGEST:])}
    new = [name for name in names if _FILE_NAME.fullmatch(name) and not exists(name)]
    if len(new) == 1 and _CREATES.search(sentence[-LONGEST:]):
        return new[0], True
    known = [name for name in names if exists(name)]
    return (known[0] if len(known) == 1 else ""), False
