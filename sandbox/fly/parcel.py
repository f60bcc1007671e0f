"""Files on their way to a machine or back, each under its own absolute path, with a note in JSON."""

import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sandbox.backends.protocol import SandboxError
from sandbox.backends.view import is_inside
from sandbox.workspace import remove

# Where the two sides meet, on the machine: numbered parts, then their digest; later the answer.
PARTS, DIGEST, ANSWER = "/tmp/autoplatform-part-", "/tmp/autoplatform-digest", "/tmp/autoplatform-answer"


def walk(roots: Iterable[Path]) -> Iterator[Path]:
    """Each folder before what is in it. Links are not followed."""
    for root in roots:
        yield root
        if root.is_dir() and not root.is_symlink():
            yield from walk(sorted(root.iterdir()))


def wrap(note: Any, paths: Iterable[Path]) -> bytes:
    parcel, text = io.BytesIO(), json.dumps(note, default=str).encode()
    with tarfile.open(fileobj=parcel, mode="w:gz", compresslevel=3) as archive:
        first = tarfile.TarInfo("note")
        first.size = len(text)
        archive.addfile(first, io.BytesIO(text))
        for path in paths:
            archive.inodes.clear()  # type: ignore[attr-defined]  # so that a hard link travels as a plain file
            archive.add(path, recursive=False)
    return parcel.getvalue()


def unwrap(parcel: bytes, within: Sequence[Path]) -> Any:
    """Writes the files and returns the note. Nothing is written outside those folders, or through a link."""
    with tarfile.open(fileobj=io.BytesIO(parcel)) as archive:
        first, *members = archive.getmembers()
        note = json.load(archive.extractfile(first) or io.BytesIO())
        for name in note.get("removed", ()):
            if os.path.lexists(name):
                remove(_checked(name, within))
        for member in members:
            if not (member.isdir() and Path("/", member.name) in within):
                _write(archive, member, _checked(member.name, within))
    return note


def _checked(name: str, within: Sequence[Path]) -> Path:
    path = Path("/", name)
    if ".." in path.parts or path.parent.resolve() != path.parent or not is_inside(path.parent, within):
        raise SandboxError(f"The machine sent back {path}, which is not the job's to write.")
    return path


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    if member.isdir() and path.is_dir() and not path.is_symlink():
        return
    if os.path.lexists(path):
        remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if member.isdir():
        path.mkdir()
    elif member.issym():
        path.symlink_to(member.linkname)
    elif member.isreg() and (content := archive.extractfile(member)):
        with path.open("xb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(member.mode & 0o755)
        os.utime(path, (member.mtime, member.mtime))  # byte-compiled files name their source's time
