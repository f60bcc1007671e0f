import shutil
import sys

import pytest

from runs.coding.proof.baseline import choose_targets, measure_baseline
from runs.coding.proof.prove import Claim, prove
from sandbox.backends.choose import choose_backend
from sandbox.backends.protocol import SandboxError
from sandbox.environments.environment import existing_environment
from sandbox.git.mirror import Mirror
from sandbox.testing.spares import drop_spares
from sandbox.testing.tester import Suite, Tester
from tests.support.python import PYTHON

PYTEST = "python -m pytest -q"


def encoded(files):
    return {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}


def sandbox_named(name):
    try:
        return choose_backend(name)
    except SandboxError as error:
        pytest.skip(str(error))


class Bench:
    """Real sandboxes over one mirror, with each base measured once."""

    def __init__(self, folder):
        self.folder, self.mirror, self.baselines = folder, Mirror(folder / "mirror.git"), {}
        self.environment = existing_environment(PYTHON, folder / "environments")

    def tree(self, files):
        return self.mirror.empty_tree().with_files(encoded(files))

    def tester(self, command=PYTEST, variables=(), backend="auto", all_packages=False, **options):
        if command.startswith(("node", "npm")) and not shutil.which("node"):
            pytest.skip("Node is not installed.")
        # The platform's own pytest plugins would only slow these runs down.
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **dict(variables)}
        environment = self.environment
        if all_packages:
            environment = existing_environment(sys.executable, self.folder / "environments")
        suite = Suite(command, environment, variables, **{"timeout": 120, **options})
        return Tester(sandbox_named(backend), suite, self.folder / "workspaces")

    def run(self, files, command=PYTEST, **options):
        return self.tester(command, **options).run(self.tree(files))

    def baseline(self, files, command=PYTEST, hidden_tests=(), **options):
        key = repr((files, command, hidden_tests, options))
        if key not in self.baselines:
            self.baselines[key] = measure_baseline(self.tester(command, **options), self.tree(files), hidden_tests)
        return self.baselines[key]

    def prove(
        self, files, patch, command=PYTEST, named=(), hidden_tests=(), known_failures=(), benchmark="", **options
    ):
        base, baseline = self.tree(files), self.baseline(files, command, hidden_tests, **options)
        targets = choose_targets(baseline, named, known_failures)
        claim = Claim(base, baseline, targets, hidden_tests, known_failures, benchmark)
        return prove(self.tester(command, **options), claim, base.with_files(encoded(patch)))


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("bench"))
    yield made
    drop_spares()
    made.mirror.close()
