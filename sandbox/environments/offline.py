"""What an environment can be given without a package index."""

import importlib.metadata
import re
import shutil
from pathlib import Path

from packaging.requirements import Requirement


def copy_own_pytest(site: Path) -> None:
    """pytest and what it needs. The platform's other packages would make imports work that the project lacks."""
    pending = ["pytest"]
    while pending:
        distribution = importlib.metadata.distribution(pending.pop())
        for name in {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}:
            source = Path(str(distribution.locate_file(name)))
            if source.is_dir():
                shutil.copytree(source, site / name, dirs_exist_ok=True)
            else:
                shutil.copy2(source, site / name)
        needs = map(Requirement, distribution.requires or ())
        pending += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]


def write_metadata(site: Path, name: str, version: str) -> None:
    """So that `importlib.metadata` knows a project that was not installed."""
    if name and not any(importlib.metadata.distributions(name=name, path=[str(site)])):
        folder = site / "-".join(re.sub(r"\W+", "_", part).lower() for part in (name, version))
        folder = folder.with_name(f"{folder.name}.dist-info")
        folder.mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n", encoding="utf-8")
