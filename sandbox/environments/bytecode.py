from pathlib import Path


def bytecode_folder(python: Path, tag: str, standard_library: Path, sites: list[Path], folder: Path) -> Path | None:
    return None
