"""Run by a project's own interpreter, which may be as old as 3.7: prints what a sandbox must know about it."""

import json
import site
import sys
import sysconfig
from pathlib import Path


def top_level_names(folder: Path) -> "set[str]":
    code = (path for path in folder.iterdir() if path.is_dir() or path.suffix in (".py", ".pyc", ".so"))
    names = (path.name if path.is_dir() else path.name.partition(".")[0] for path in code)
    return {name for name in names if name.isidentifier() and name != "__pycache__"}


def editable_folders(search_path: "list[Path]", own: "list[Path]") -> "list[Path]":
    """Where editable installs import from: entries of .pth files, and the tables of setuptools' finders."""
    folders = [folder for folder in search_path if folder not in own]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            folders += [Path(package).parent for package in getattr(module, "MAPPING", {}).values()]
    return folders


def main() -> None:
    search_path = [Path(entry) for entry in sys.path[1:] if Path(entry).is_dir()]
    sites = [*site.getsitepackages(), site.getusersitepackages()]
    prefixes = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.base_exec_prefix)]
    homes = [*map(Path, sites), *(prefix / name for prefix in prefixes for name in ("lib", "lib64"))]
    own = [folder for folder in search_path if {folder, *folder.parents}.intersection(homes)]
    modules = {*sys.builtin_module_names, *getattr(sys, "stdlib_module_names", ())}
    description = {
        "python": sys.executable,
        "version": sys.version_info[:2],
        "cache_tag": sys.implementation.cache_tag,
        "prefixes": prefixes,
        "standard_library": sysconfig.get_path("stdlib"),
        "site_packages": [folder for folder in own if str(folder) in sites],
        "user_base": site.getuserbase() if site.getusersitepackages() in sys.path else None,
        "editable": editable_folders(search_path, own),
        "modules": sorted(modules.union(*map(top_level_names, own))),
    }
    print("\n" + json.dumps(description, default=str))


if __name__ == "__main__":
    main()
