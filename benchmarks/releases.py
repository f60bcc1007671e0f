"""Source releases of real libraries, fetched with pip and kept between runs."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return user_cache_path("autoplatform-benchmarks", ensure_exists=True)


def release(name: str, version: str) -> dict[str, bytes]:
    """The files of a source release, by their paths within it."""
    kept = cache_folder() / f"{name}-{version}.tar.gz"
    if not kept.exists():
        _download(name, version, kept)
    files = {}
    with tarfile.open(kept) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                files[member.name.partition("/")[2]] = content.read()
    return files


def _download(name: str, version: str, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        options = ["--quiet", "--no-deps", "--no-binary", name, "--dest", folder, f"{name}=={version}"]
        done = subprocess.run([sys.executable, "-m", "pip", "download", *options], capture_output=True, text=True)
        archives = list(Path(folder).glob("*.tar.gz"))
        if done.returncode or not archives:
            raise SystemExit(f"pip could not fetch the source of {name} {version}:\n{done.stderr.strip()}")
        archives[0].replace(target)
