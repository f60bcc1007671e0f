"""Gives a model's lines the whitespace of the file that they go into."""

from collections.abc import Mapping, Sequence

from runs.coding.edits.source import aligned


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def width_of(line: str) -> int:
    return len(indent_of(line).expandtabs(4))


def uses_tabs(lines: Sequence[str]) -> bool:
    return sum(line.startswith("\t") for line in lines) > sum(line.startswith("  ") for line in lines)


def in_style_of(file: Sequence[str], lines: Sequence[str]) -> list[str]:
    """The lines, indented with tabs or with spaces as the file is."""
    if uses_tabs(file) and not any(line.startswith("\t") for line in lines):
        step = min((width_of(line) for line in lines if line.startswith("  ") and line.strip()), default=4)
        step = 4 if step % 4 == 0 else step
        return ["\t" * (width_of(line) // step) + " " * (width_of(line) % step) + line.lstrip(" ") for line in lines]
    if uses_tabs(lines) and not any(line.startswith("\t") for line in file):
        step = min((width_of(line) for line in file if line.startswith("  ") and line.strip()), default=0)
        return [indent_of(line).expandtabs(step) + line.lstrip(" \t") for line in lines] if step else list(lines)
    return list(lines)


def rewritten(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """`new` in the style of `old`, with lines that differ only in whitespace that nobody sees left as they were."""
    styled = in_style_of(old, new)
    before, after = [_visible(line) for line in old], [_visible(line) for line in styled]
    result: list[str] = []
    for was, now in aligned(before, after):
        same = before[was.start : was.stop] == after[now.start : now.stop]
        result += old[was.start : was.stop] if same else styled[now.start : now.stop]
    # Where whitespace is all that differs, it is the point of the edit.
    return list(new) if result == list(old) else result


def refitted(search: Sequence[str], replacement: Sequence[str], found: Mapping[int, str]) -> list[str]:
    """The replacement, shifted as its SEARCH had to be. `found` has the file's line for each line of the SEARCH."""
    indents = {width_of(search[n]): indent_of(line) for n, line in reversed([*found.items()]) if line.strip()}
    tabs = any("\t" in indent for indent in indents.values())
    if list(indents) == [0] and _is_indented_already(search, replacement, width_of(indents[0])):
        indents[width_of(indents[0])] = indents[0]
    result: list[str] = []
    for old, new in aligned(search, replacement):
        if search[old.start : old.stop] == replacement[new.start : new.stop]:
            result += [found[n] for n in old if n in found]
            continue
        near = indents | {width_of(search[n]): indent_of(found[n]) for n in reversed(old) if search[n].strip()}
        result += [_shifted(replacement[n], near, tabs) for n in new]
    return result


def _is_indented_already(search: Sequence[str], replacement: Sequence[str], width: int) -> bool:
    """Whether a model left out only the indentation at the very start of its SEARCH, or of both parts."""
    lines = [line for line in replacement if line.strip()]
    if len(search) > 1 or not lines or any(width_of(line) < width for line in lines[1:]):
        return False
    if width_of(lines[0]):
        return width_of(lines[0]) == width and [line.strip() for line in lines] != [search[0].strip()]
    opens = lines[0].partition(" #")[0].rstrip().endswith((":", "(", "[", "{", ",", "\\"))
    return len(lines) > 1 and (width_of(lines[1]) > width if opens else width_of(lines[1]) == width)


def _visible(line: str) -> str:
    return " " * width_of(line) + line.strip() if line.strip() else ""


def _shifted(line: str, indents: Mapping[int, str], tabs: bool) -> str:
    if not line.strip():
        return line
    width = width_of(line)
    if width in indents:
        return indents[width] + line.lstrip(" \t")
    known = max((known for known in indents if known < width), default=min(indents))
    low, high = min(indents), max(indents)
    scale = (width_of(indents[high]) - width_of(indents[low])) / (high - low) if high > low else 1
    columns = max(0, width_of(indents[known]) + round((width - known) * (scale if scale > 0 else 1)))
    return ("\t" * (columns // 4) + " " * (columns % 4) if tabs else " " * columns) + line.lstrip(" \t")
