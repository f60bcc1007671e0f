"""An outside agent, and the job that starts it in a sandbox."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runs.coding.agents.preset import Preset, Setting
from runs.coding.agents.presets import PRESETS
from runs.coding.agents.programs import Program, locate, named_in
from runs.coding.secrets import mask
from sandbox.backends.choose import LOCAL
from sandbox.backends.protocol import Backend, Job, Result, SandboxError
from sandbox.backends.view import SYSTEM_PATH

# Agents want a repository. Theirs is made inside the sandbox, so it has no history and the host never trusts it.
_PRELUDE = """
cp -R "$1/." "$HOME" && git init -q --template= && git add -A -f && git commit -q --allow-empty -m "Start" || exit 126
exec /bin/sh -c "$2"
"""
_GIT_CONFIG = """\
[user]
name = agent
email = agent@localhost
[init]
defaultBranch = main
[core]
compression = 0
fsync = none
[gc]
auto = 0
[maintenance]
auto = false
[safe]
directory = *
"""
_TRIAL_SECONDS = 120


@dataclass(frozen=True)
class Agent:
    name: str
    command: str
    # By the name under which the command calls them.
    programs: Mapping[str, Program]
    scripts: tuple[Path, ...] = ()
    preset: Preset | None = field(default=None, repr=False)

    @classmethod
    def named(cls, name: str, cache: Path) -> "Agent":
        preset = PRESETS[name]
        if not (program := locate(preset.program, cache)):
            raise SandboxError(f"{name} is not installed (no `{preset.program}` on the PATH): run `{preset.install}`.")
        return cls(name, f"{preset.program} {preset.arguments}", {preset.program: program}, preset=preset)

    @classmethod
    def of_command(cls, command: str, project_path: str, cache: Path) -> "Agent":
        """A program that the project's own environment has, such as `python`, is taken from there."""
        named = list(named_in(command))
        own = project_path.removesuffix(SYSTEM_PATH).rstrip(os.pathsep)
        outside = [name for name, _ in named if "/" in name or not shutil.which(name, path=own)]
        programs = {name: program for name in outside if (program := locate(name, cache))}
        scripts = tuple(script for _, script in named if script and os.path.isfile(script))  # noqa: PTH113
        return cls(program_name(command), command, programs, scripts)

    def job(self, around: Job, scratch: Path, setting: Setting) -> Job:
        """`around` gives the folder, the project's environment, the limits and the gateway's port."""
        home = {".gitconfig": _GIT_CONFIG, **(self.preset.home_files(setting) if self.preset else {})}
        _write(scratch, {"task.md": setting.task, **{f"home/{name}": text for name, text in home.items()}})
        variables = {
            "OPENAI_BASE_URL": setting.url,
            "OPENAI_API_BASE": setting.url,
            "OPENAI_API_KEY": setting.token,
            "AUTOPLATFORM_MODEL": setting.model,
            "AUTOPLATFORM_TASK": str(scratch / "task.md"),
            "AUTOPLATFORM_HANDOVER": str(handover_file(scratch)),
        }
        argv = ["/bin/sh", "-c", _PRELUDE, "agent", str(scratch / "home"), self.command]
        return self._equipped(replace(around, argv=argv, env={**around.env, **variables}), scratch)

    def try_out(self, backend: Backend) -> None:
        """Raises SandboxError unless a preset's program starts in this sandbox."""
        assert self.preset
        with tempfile.TemporaryDirectory(prefix="agent-") as scratch:
            trial = Job(["/bin/sh", "-c", f"{self.preset.program} {self.preset.trial}"], Path(scratch))
            result = backend.start(self._equipped(trial, Path(scratch))).finish(_TRIAL_SECONDS)
        if result.exit_code:
            raise SandboxError(
                f"{self.name} does not start in the sandbox ({last_words(result)}): run `{self.preset.install}`."
            )

    def _equipped(self, job: Job, scratch: Path) -> Job:
        launchers = {name: program.argv for name, program in self.programs.items() if "/" not in name}
        scripts = {name: f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n' for name, argv in launchers.items()}
        _write(scratch / "bin", scripts, mode=0o755)
        path = os.pathsep.join([str(scratch / "bin"), job.env.get("PATH", SYSTEM_PATH)])
        installed = [path for program in self.programs.values() for path in program.readable]
        return replace(
            job,
            env={**job.env, **(self.preset.variables if self.preset else {}), "PATH": path, "DO_NOT_TRACK": "1"},
            readable=[*job.readable, *installed, *self.scripts],
            writable=[*job.writable, scratch],
        )


def program_name(command: str) -> str:
    """What to call a command's agent: its last script or program."""
    names = [(script or Path(program)).name for program, script in named_in(command)]
    return names[-1][:100] if names and names[-1] else "command"


def installed_presets() -> list[str]:
    return [name for name, preset in PRESETS.items() if shutil.which(preset.program)]


def require_local(backend: Backend) -> None:
    if backend.name not in LOCAL:
        raise SandboxError(f"An outside agent cannot reach its gateway from {backend.name}: set `sandbox` to auto.")


def last_words(result: Result) -> str:
    return mask((result.output.strip() or f"exit code {result.exit_code}").splitlines()[-1])[:300]


def handover_file(scratch: Path) -> Path:
    return scratch / "handover.txt"


def _write(folder: Path, files: Mapping[str, str], mode: int = 0o644) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="replace")
        (folder / name).chmod(mode)
