"""Builds a project's environment from its base commit: the one step in which a sandbox has the network."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sandbox.backends.folders import remove_folder
from sandbox.backends.protocol import MIB, Backend, Job, Limits, Result, SandboxError, never
from sandbox.backends.view import is_inside
from sandbox.environments.bytecode import lacks_bytecode
from sandbox.environments.environment import Environment, node_installation, search_path, write_commands
from sandbox.environments.index import host_settings
from sandbox.environments.interpreter import DESCRIBE, Interpreter, base_python, describe
from sandbox.environments.offline import copy_own_pytest, write_metadata
from sandbox.environments.products import detach_project, keep_generated
from sandbox.environments.recipe import DEVELOPMENT, TEST, Recipe
from sandbox.environments.store import digest, entry
from sandbox.git.tree import Tree
from sandbox.workspace import checkout

STEP_SECONDS = 1800
LIMITS = Limits(memory_bytes=8192 * MIB, disk_bytes=32768 * MIB, output_bytes=4 * MIB)

_STORED = TypeAdapter(Environment)
_CALLS_PIP = re.compile(r"(?<!uv )\bpip3?\b")
_THROWAWAY_TAG = (
    "git init -q && git add -A && git -c user.name=build -c user.email=build@localhost commit -qm build"
    " && git tag v999.0.0"
)


def build_environment(
    tree: Tree, backend: Backend, cache: Path, setup_command: str = "", cancelled: Callable[[], bool] = never
) -> Environment:
    """Built once for each set of dependency files, interpreter and set-up command."""
    recipe = Recipe(tree)
    base = describe(base_python(recipe.python), cache)

    def cached(*, with_index: bool) -> Environment:
        from importlib.metadata import version

        plain = not (with_index or setup_command or recipe.npm_command)
        inputs = recipe.name_and_version if plain else recipe.inputs(setup_command)
        key = digest(base.python, base.version, with_index or version("pytest"), setup_command, inputs)

        def make(folder: Path) -> None:
            built = _Build(recipe, base, folder, backend, cancelled).run(setup_command, with_index=with_index)
            (folder / "environment.json").write_bytes(_STORED.dump_json(built))

        with entry(cache, f"built-{key}", make, cancelled) as folder:
            return _STORED.validate_json((folder / "environment.json").read_bytes())

    if recipe.needs_index or base.version != sys.version_info[:2] or _CALLS_PIP.search(setup_command):
        return cached(with_index=True)
    if recipe.gains_from_installing:
        with suppress(SandboxError):  # it has no dependencies, so its tests can run where there is no index
            return cached(with_index=True)
    return cached(with_index=False)


def _is_lasting(failure: str) -> bool:
    """A failure of the network must not leave a lesser environment in the cache."""
    passing = re.search(r"Failed to (fetch|download)|error sending request|\b40[13]\b", failure)
    return bool(re.search(r"No solution found|Failed to build", failure)) and not passing


class _Build:
    def __init__(
        self, recipe: Recipe, base: Interpreter, folder: Path, backend: Backend, cancelled: Callable[[], bool]
    ) -> None:
        from uv import find_uv_bin

        self._recipe, self._base, self._folder = recipe, base, folder
        self._backend, self._cancelled, self._index = backend, cancelled, host_settings()
        self._uv = Path(find_uv_bin())
        # A sandbox may write inside these three, but cannot swap them for links.
        self._venv, self._source, self._scratch = folder / "venv", folder / "source", folder / "scratch"
        self._python = self._venv / "bin" / "python"
        self._site = self._venv / "lib" / f"python{base.version[0]}.{base.version[1]}" / "site-packages"
        self._readable = (*base.readable(), folder, *node_installation())
        self._variables = {"PATH": search_path(folder / "bin", self._python.parent), "VIRTUAL_ENV": str(self._venv)}
        if lacks_bytecode(base):
            self._variables["PYTHONPYCACHEPREFIX"] = str(self._venv / "bytecode")

    def run(self, setup_command: str, *, with_index: bool) -> Environment:
        npm = self._recipe.npm_command
        uses_source = bool(with_index or npm or setup_command)
        self._lay_out()
        if uses_source:
            checkout(self._recipe.tree, self._source)
        if with_index:
            self._install(["pip"] if _CALLS_PIP.search(setup_command) else [])
        else:
            copy_own_pytest(self._site)
        if npm:
            if not node_installation():
                raise SandboxError("The project needs Node.js, which is not on PATH: install it.")
            self._require(self._step(npm), shlex.join(npm[:2]))
        if setup_command:
            self._require(self._step(["sh", "-c", setup_command]), "setup_command")
        copied_bytecode = not lacks_bytecode(self._base) and any(self._site.glob("_pytest/__pycache__/main.*"))
        if uses_source or not copied_bytecode:
            # pytest compiles its plugins in a way of its own, which it could not store later.
            self._step(["sh", "-c", 'cd "$TMPDIR" && pytest --collect-only'], network=False)
        environment = self._conclude(keep_build=bool(setup_command or npm))
        if uses_source:
            os.sync()  # the mark that calls it whole must not reach the disk first
        return environment

    def _lay_out(self) -> None:
        for folder in (self._site, self._python.parent, self._source, self._scratch / "tmp", self._scratch / "bin"):
            folder.mkdir(parents=True)
        (self._scratch / "bin" / "uv").symlink_to(self._uv)
        for name in ("python", "python3", self._site.parent.name):
            self._python.with_name(name).symlink_to(self._base.python)
        (self._venv / "lib64").symlink_to("lib")
        settings = f"home = {self._base.python.parent}\ninclude-system-site-packages = false\n"
        (self._venv / "pyvenv.cfg").write_text(settings)
        write_commands(self._python, self._folder / "bin")

    def _install(self, also: list[str]) -> None:
        """All that the project names. What cannot be had is given up in turn: pins, tools, the project's own build."""
        recipe, pins = self._recipe, self._scratch / "locked.txt"
        pins.write_text("\n".join(locked := recipe.locked_versions()))
        if recipe.is_package and recipe.takes_version_from_git:
            self._step(["sh", "-c", _THROWAWAY_TAG], network=False)
            # setuptools-scm drops git's variables, and under Landlock git then dies on a closed /etc/gitconfig.
            name = re.sub(r"[-_.]+", "_", recipe.name_and_version[0]).upper()
            self._variables[f"SETUPTOOLS_SCM_PRETEND_VERSION_FOR_{name}"] = "999.0.0"
        everything = recipe.install_arguments((*TEST, *DEVELOPMENT), with_project=recipe.is_package)
        choices = [[f"--constraints={pins}", *everything]] if locked else []
        choices += [everything, recipe.install_arguments(TEST, with_project=recipe.is_package)]
        if not (recipe.has_dynamic_dependencies or recipe.is_native):
            choices.append(recipe.install_arguments((*TEST, *DEVELOPMENT), with_project=False))
        command = [str(self._uv), "pip", "install", "--compile-bytecode", *self._index.uv_options]
        results = []
        for arguments in dict.fromkeys(map(tuple, choices)):
            results.append(self._step([*command, *arguments, *also]))
            if not results[-1].exit_code or not _is_lasting(results[-1].output):
                break
        self._require(results[0] if results[-1].exit_code else results[-1], "installing its dependencies")

    def _conclude(self, *, keep_build: bool) -> Environment:
        result = self._step([str(self._python), "-E", str(DESCRIBE)], network=False)
        self._require(result, "starting its Python")
        try:
            described = Interpreter.model_validate_json(result.output.strip().rpartition("\n")[2])
        except ValidationError:
            raise SandboxError("The environment's Python does not start: check setup_command.") from None
        if self._site.resolve() != self._site:
            raise SandboxError("The build replaced the environment's folders with links: check setup_command.")
        roots = [*described.editable, *detach_project(self._site, self._source)]
        write_metadata(self._site, *self._recipe.name_and_version)
        litter = () if keep_build else ("build", "dist", "target")
        links = keep_generated(self._recipe.tree, self._source, self._folder / "generated", litter)
        remove_folder(self._source)
        remove_folder(self._scratch)
        return Environment(
            key=digest(self._folder.name, sorted(path.name for path in self._site.glob("*.dist-info"))),
            python=self._python,
            readable=self._readable,
            variables=self._variables,
            site_packages=(self._site,),
            modules=frozenset(described.modules),
            version=self._base.version,
            links=links,
            import_roots=tuple(
                dict.fromkeys(str(root.relative_to(self._source)) for root in roots if is_inside(root, [self._source]))
            ),
        )

    def _step(self, argv: Sequence[str], *, network: bool = True) -> Result:
        variables = {
            **(self._index.variables if network else {}),
            **self._variables,
            "PATH": f"{self._scratch}/bin:{self._variables['PATH']}",
            "TMPDIR": str(self._scratch / "tmp"),
            # Never shared: one project's build could poison it for the next.
            "UV_CACHE_DIR": str(self._scratch / "uv"),
            "npm_config_cache": str(self._scratch / "npm"),
            "UV_LINK_MODE": "copy",
            "UV_PYTHON_DOWNLOADS": "never",
            "NO_COLOR": "1",
        }
        readable = [*self._readable, self._uv, DESCRIBE, *(self._index.readable if network else ())]
        writable = [self._venv, self._source, self._scratch]
        job = Job(argv, self._source, variables, readable, writable, network, limits=LIMITS)
        return self._backend.start(job).finish(STEP_SECONDS, cancelled=self._cancelled)

    def _require(self, result: Result, step: str) -> None:
        if result.exit_code:
            cause = f"it passed its limit of {result.exceeded}" if result.exceeded else f"exit code {result.exit_code}"
            raise SandboxError(
                f"The project's environment could not be built: {step} failed ({cause}). Correct that, or name an "
                f"interpreter that can run the tests with --python.\n{self._index.mask(result.output)[-2000:].strip()}"
            )
