"""Takes the project's own code out of a built environment, and keeps what the build made beside it."""

import importlib.metadata
import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sandbox.git.tree import FOLDER, Tree

_LITTER = ("__pycache__", ".git", ".eggs", ".venv", ".pytest_cache", ".cache")


def detach_project(site: Path, source: Path) -> list[Path]:
    """Unhook editable installs of the source. Returns where in it the packages are that were installed as copies."""
    copied = []
    for distribution in importlib.metadata.distributions(path=[str(site)]):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        folder = Path(unquote(urlsplit(origin.get("url", "")).path))
        if "dir_info" not in origin or not folder.is_relative_to(source):
            continue
        if origin["dir_info"].get("editable"):
            for file in distribution.files or ():
                if file.suffix == ".pth":
                    (site / file.name).unlink(missing_ok=True)
        else:
            copied.append(folder / "src" if (folder / "src").is_dir() else folder)
    return copied


def keep_generated(tree: Tree, source: Path, kept: Path, litter: tuple[str, ...]) -> dict[str, Path]:
    """Move what the tree does not have from `source` to `kept`. Returns what each workspace should link."""
    links: dict[str, Path] = {}
    for path in list(_untracked(tree, source, Path())):
        if path.name not in (*_LITTER, *litter) and path.suffix != ".egg-info":
            (kept / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).rename(kept / path)
            links.update(_links(kept, path))
    return links


def _untracked(tree: Tree, source: Path, folder: Path) -> Iterator[Path]:
    tracked = tree.children(str(folder) if folder.parts else "")
    for child in (source / folder).iterdir():
        if child.name not in tracked:
            yield folder / child.name
        elif tracked[child.name].mode == FOLDER and child.is_dir() and not child.is_symlink():
            yield from _untracked(tree, source, folder / child.name)


def _links(kept: Path, path: Path) -> Iterator[tuple[str, Path]]:
    """node_modules is linked package by package: tools write caches in it, and npm links workspaces there."""
    if (kept / path).is_symlink():
        yield str(path), (kept / path).readlink()
    elif (kept / path).is_dir() and (path.name == "node_modules" or path.match("node_modules/@*")):
        for child in (kept / path).iterdir():
            if child.name not in _LITTER:
                yield from _links(kept, path / child.name)
    else:
        yield str(path), kept / path
