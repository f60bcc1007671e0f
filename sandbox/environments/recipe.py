"""Reads from a tree what its environment is made of. Nothing of the project is run."""

import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from sandbox.backends.protocol import SandboxError
from sandbox.environments import pipfile, poetry, tox
from sandbox.git.tree import FOLDER, Tree

# Names of extras, groups and requirements files.
TEST = ("test", "tests", "testing", "hatch-test")
DEVELOPMENT = ("dev", "develop", "development", "local", "default")
_ALWAYS = ("", "base", "common", "main")

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.toml", "tox.ini", "Pipfile", *_LOCKS),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc"),
)
_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", "Cargo.toml", "Cargo.lock")
_INCLUDED = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)


class Recipe:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._pyproject = self._toml("pyproject.toml")
        self.project = self._table("project")
        self._poetry = self._table("tool", "poetry")
        self._setup = self._text("setup.py") + self._text("setup.cfg")
        self._build_text = self._setup + str(self._table("build-system"))

    @property
    def name_and_version(self) -> tuple[str, str]:
        declared = self._poetry | self.project
        return str(declared.get("name", "")), str(declared.get("version", "0"))

    @property
    def python(self) -> str:
        wanted = str(self._table("tool", "poetry", "dependencies").get("python", ""))
        return str(self.project.get("requires-python") or ("" if "|" in wanted else poetry.specifier(wanted)))

    @property
    def is_package(self) -> bool:
        if self._poetry.get("package-mode") is False or self._table("tool", "uv").get("package") is False:
            return False
        return "build-system" in self._pyproject or "setup.py" in self.tree

    @property
    def has_dynamic_dependencies(self) -> bool:
        """Only the project's build backend can say what they are."""
        return "dependencies" in self.project.get("dynamic", ()) or bool(
            re.search(r"_requires?\b", self._setup.replace("python_requires", ""))
        )

    @property
    def takes_version_from_git(self) -> bool:
        tools = re.search(r"scm|vcs|versioneer|versioningit|dynamic.versioning|\bpbr\b|pdm.backend", self._build_text)
        return bool(tools) and "PKG-INFO" not in self.tree

    @property
    def is_native(self) -> bool:
        return bool(re.search(r"ext_modules|[Cc]ython|maturin|meson|scikit.build|setuptools.rust", self._build_text))

    @property
    def gains_from_installing(self) -> bool:
        """Whether its metadata is more than a name and a version that can be read off."""
        declared = self._poetry | self.project
        return self.is_package and (
            "version" not in declared or bool({"scripts", "entry-points", "plugins"} & {*declared})
        )

    @cached_property
    def needs_index(self) -> bool:
        """Whether it needs any Python package but the platform's own pytest."""
        names = (*TEST, *DEVELOPMENT)
        tables = (self._table("project", "optional-dependencies"), self._table("dependency-groups"))
        lines = chain(
            self.project.get("dependencies", ()),
            (line for table in tables for name in names for line in table.get(name, ())),
            self._listed(names),
            self._listed_elsewhere(names),
            (line for path in self._requirements_files(names) for line in self._text(path).splitlines()),
        )
        wanted = {str(line).partition("#")[0].strip() for line in lines} - {""}
        return self.has_dynamic_dependencies or self.is_native or not all(map(_is_own_pytest, wanted))

    @property
    def npm_command(self) -> list[str]:
        """Empty beside a Python project, whose package.json is seldom for its tests."""
        if self.needs_index and (self.project or self._poetry or self._setup or "manage.py" in self.tree):
            return []
        try:
            package = dict(json.loads(self._text("package.json") or "{}"))
        except (ValueError, TypeError) as error:
            raise SandboxError(f"package.json cannot be read ({error}): correct it and commit.") from None
        if not any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces")):
            return []
        locked = "package-lock.json" in self.tree or "npm-shrinkwrap.json" in self.tree
        return ["npm", "ci" if locked else "install", "--include=dev", "--no-audit", "--no-fund"]

    def install_arguments(self, names: Sequence[str], *, with_project: bool) -> list[str]:
        """For `uv pip install`, with the extras, groups and files that go by these names."""
        extras = [name for name in names if name in self._table("project", "optional-dependencies")]
        arguments = [f"--group={name}" for name in names if name in self._table("dependency-groups")]
        arguments += [f"--requirements={path}" for path in self._requirements_files(names)]
        if with_project:
            # An extra that the project does not have is only warned of.
            arguments.append(f"--editable=.[{','.join(names)}]")
        elif self.project:
            arguments += ["--requirements=pyproject.toml", *(f"--extra={name}" for name in extras)]
        return [*arguments, "--", *self._listed(names), *self._listed_elsewhere(names), "pytest"]

    def locked_versions(self) -> list[str]:
        """The lock file's pins of packages from an index, where it has one version for all platforms."""
        packages: list[dict[str, Any]] = next((self._toml(f).get("package", []) for f in _LOCKS if f in self.tree), [])
        versions = Counter(package["name"] for package in packages)
        return [
            f"{package['name']}=={package['version']}"
            for package in packages
            if versions[package["name"]] == 1 and "registry" in package.get("source", ["registry"])
        ]

    def inputs(self, setup_command: str) -> list[tuple[str, object]]:
        """Every file that the environment is known to depend on, with its content's id."""
        paths = {*_MANIFESTS, *(name for name in self.tree.children() if "requirements" in name)}
        pending = self._requirements_files((*TEST, *DEVELOPMENT))
        seen = set(pending)
        while pending:
            path = pending.pop()
            included = {posixpath.join(posixpath.dirname(path), name) for name in _INCLUDED.findall(self._text(path))}
            pending += (new := set(map(posixpath.normpath, included)) - seen)
            seen |= new
        named = (posixpath.normpath(word) for word in re.findall(r"[\w./-]+", setup_command))
        paths |= seen | {path for path in named if path in self.tree} | ({"Makefile"} if setup_command else set())
        if self.is_native or "workspace" in self._table("tool", "uv") or '"workspaces"' in self._text("package.json"):
            paths |= {path for path in self.tree.entries if path.endswith((*_MANIFESTS, *_NATIVE_SOURCES))}
        # The same command may make other files in another project.
        layout = [name for name, entry in self.tree.children().items() if setup_command and entry.mode == FOLDER]
        return [("", layout), *((path, self.tree.entry(path)) for path in sorted(paths))]

    def _requirements_files(self, names: Sequence[str]) -> list[str]:
        found = []
        for folder in ("", "requirements", "tests", "test"):
            for file in sorted(self.tree.children(folder)):
                stem = file.removesuffix(".txt")
                is_list = stem != file and (folder == "requirements" or "requirements" in stem)
                if is_list and stem.replace("requirements", "").strip("-_.") in (*_ALWAYS, *names):
                    found.append(posixpath.join(folder, file))
        return found

    def _listed(self, names: Sequence[str]) -> Iterator[str]:
        """Dependencies in the tables of single tools."""
        yield from poetry.requirements(self._table("tool", "poetry", "dependencies"))
        for name in names:
            yield from poetry.requirements(self._table("tool", "poetry", "group", name, "dependencies"))
            hatch = self._table("tool", "hatch", "envs", name)
            lines = [*hatch.get("dependencies", ()), *hatch.get("extra-dependencies", ())]
            lines += self._table("tool", "pdm", "dev-dependencies").get(name, ())
            yield from (line for line in lines if "{" not in line and not line.startswith("-"))
        if "dev" in names:
            yield from poetry.requirements(self._table("tool", "poetry", "dev-dependencies"))
            yield from self._table("tool", "uv").get("dev-dependencies", ())

    def _listed_elsewhere(self, names: Sequence[str]) -> Iterator[str]:
        """Pipfile and tox.ini, where the usual lists are missing. Beside those they are often stale."""
        plain, every = self._requirements_files(()), (*TEST, *DEVELOPMENT)
        if not (plain or self.project.get("dependencies") or self._poetry):
            yield from pipfile.requirements(self._toml("Pipfile"), "packages")
        named = {*self._table("project", "optional-dependencies"), *self._table("dependency-groups")}
        has_own = named.intersection(every) or self._requirements_files(every) != plain or any(self._listed(every))
        if "dev" in names and not has_own:
            yield from pipfile.requirements(self._toml("Pipfile"), "dev-packages")
            yield from tox.requirements(self._text("tox.ini"))

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._pyproject
        for key in keys:
            table = table.get(key, {})
            if not isinstance(table, dict):
                raise SandboxError(f"{key} in pyproject.toml is not a table: correct it and commit.")
        return table

    def _toml(self, path: str) -> dict[str, Any]:
        try:
            return tomllib.loads(self._text(path))
        except tomllib.TOMLDecodeError as error:
            raise SandboxError(f"{path} cannot be read ({error}): correct it and commit.") from None

    def _text(self, path: str) -> str:
        return (self.tree.read(path) or b"").decode("utf-8-sig", errors="replace")


def _is_own_pytest(line: str) -> bool:
    from importlib.metadata import version

    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return False
    return wanted.name.lower() == "pytest" and not wanted.url and version("pytest") in wanted.specifier
