"""How a project is tested, and what one run is asked to do."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.backends.protocol import Job, Limits
from sandbox.environments.environment import Environment
from sandbox.git.tree import Tree
from sandbox.testing.detect import import_roots, without_npm
from sandbox.workspace import scratch_of

INSIDE = Path(__file__).resolve().with_name("inside")
JUNIT = "junit.xml"
_PLAIN_PYTEST = re.compile(r"(python3? -m pytest|pytest|py\.test)( [^|&;<>()$`*?~#{}\[\n]*)?")
_NODE_REPORTERS = (
    " --test-reporter=spec --test-reporter-destination=stdout"
    ' --test-reporter=junit --test-reporter-destination="$AUTOPLATFORM_JUNIT"'
)


@dataclass(frozen=True)
class Suite:
    command: str
    environment: Environment
    variables: Mapping[str, str] = field(default_factory=dict)
    services: Sequence[str] = ()
    timeout: float = 600
    limits: Limits = field(default_factory=Limits)

    def pytest_words(self) -> list[str]:
        """The command's words if it is a call of pytest that needs no shell, and so can be started ahead of need."""
        plain = _PLAIN_PYTEST.fullmatch(self.command.strip()) and "PATH" not in self.variables
        try:
            return shlex.split(self.command) if plain else []
        except ValueError:
            return []

    def job(self, workspace: Path, tree: Tree) -> Job:
        scratch, environment = scratch_of(workspace), self.environment
        # With one seed, a test that depends on the order of a set does the same on the base and on the patch.
        variables = {"PYTHONHASHSEED": "0", **environment.variables, **self.variables}
        roots = dict.fromkeys([*environment.import_roots, *import_roots(tree, environment.modules)])
        variables |= {
            "PYTHONPATH": ":".join(filter(None, [str(INSIDE), variables.get("PYTHONPATH")])),
            "AUTOPLATFORM_ROOT": str(workspace),
            "AUTOPLATFORM_SCRATCH": str(scratch),
            "AUTOPLATFORM_IMPORTS": ":".join(roots),
            "AUTOPLATFORM_JUNIT": str(scratch / JUNIT),
        }
        command = without_npm(tree, self.command)
        if "--test-reporter" not in command:
            command = re.sub(r"\bnode --test(?= |$)", lambda call: call[0] + _NODE_REPORTERS, command)
        return Job(
            argv=[str(environment.python), str(INSIDE), command, *self.pytest_words()],
            workdir=workspace,
            env=variables,
            readable=[*environment.readable, INSIDE],
            writable=[workspace, scratch],
            limits=self.limits,
        )


@dataclass(frozen=True)
class Plan:
    """pytest and unittest follow it; any other runner runs as it always does. A name may be that of a group."""

    only: Sequence[str] | None = None
    # Where known, the files that hold tests: no others are searched.
    files: Sequence[str] | None = None
    # A failing test is planted beside each of these; if they pass they are run once more, last first.
    targets: Sequence[str] = ()
    # Files whose return values are checked for being equal to everything.
    watch: Sequence[str] = ()
    backwards: bool = False
    # Record which functions each test calls.
    trace: bool = False
    # Try failed tests again, to tell whether they are flaky.
    retry: bool = False
    # Not worth trying again.
    failed_before: Sequence[str] = ()
