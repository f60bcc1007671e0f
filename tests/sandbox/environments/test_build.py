"""Builds with the real uv and npm. Unless marked, the index is the test's own, on loopback and behind a password."""

import base64
import json
import os
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sandbox.backends.choose import LOCAL
from sandbox.backends.protocol import Cancelled, SandboxError
from sandbox.environments.build import build_environment
from tests.support.sandboxes import backend_or_skip

PASSWORD = "open-sesame"
PROJECT = '[project]\nname = "my-app"\nversion = "1.5"\n'
VERSIONS = "python -c 'import importlib.metadata as m; print(*sorted(d.name + d.version for d in m.distributions()))'"


class Index(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode():
            return super().send_head()
        return self.send_error(401)

    def log_message(self, *arguments):
        pass


def publish(root, name, version):
    (root / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(root / name / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "def main(): pass")
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name, version in [("pytest", "1"), ("alpha", "1"), ("alpha", "2"), ("beta", "1"), ("gamma", "1")]:
        publish(tmp_path / "index", name, version)
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "UV_")) or "PROXY" in name.upper()]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Index, directory=tmp_path / "index")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}/"
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {url}\nextra-index-url =\nfind-links =\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        yield server
        server.shutdown()


class Offline:
    def __init__(self, backend):
        self.backend = backend

    def start(self, job):
        assert not job.network
        return self.backend.start(job)


def test_a_project_without_dependencies_gets_pytest_and_its_metadata_offline(make_tree, backend, cache, run_in):
    test = "import importlib.metadata\ndef test_it(): assert importlib.metadata.version('my-app') == '1.5'"
    tree = make_tree({"pyproject.toml": PROJECT, "test_it.py": test})
    environment = build_environment(tree, Offline(backend), cache)
    assert "1 passed" in run_in(environment, tree, "pytest -q")
    assert "pytest" in environment.modules
    assert "django" not in environment.modules


@pytest.mark.parametrize(
    ("files", "installed"),
    [
        (
            {
                "pyproject.toml": PROJECT + 'dependencies = ["alpha"]\noptional-dependencies.test = ["beta"]\n'
                '[dependency-groups]\ndev = ["gamma"]\ndocs = ["missing"]'
            },
            "alpha2 beta1 gamma1 my-app1.5 pytest1",
        ),
        (
            {
                "pyproject.toml": '[tool.poetry]\npackage-mode = false\ndependencies.alpha = "*"\n'
                'group.test.dependencies.beta = "^1"',
                "poetry.lock": '[[package]]\nname = "alpha"\nversion = "1"',
            },
            "alpha1 beta1 pytest1",
        ),
        ({"requirements.txt": "\ufeffalpha<2\r\n", "requirements-dev.txt": "missing"}, "alpha1 pytest1"),
    ],
    ids=["extras and groups", "poetry with a lock", "a dev tool that cannot be had"],
)
def test_dependencies_come_from_the_index_that_pip_is_set_to(
    index, make_tree, backend, cache, run_in, files, installed
):
    tree = make_tree(files)
    environment = build_environment(tree, backend, cache)
    assert run_in(environment, tree, VERSIONS) == installed
    assert list(environment.site_packages[0].glob("__pycache__/alpha.*.pyc"))
    assert build_environment(tree.with_files({"calc.py": b""}), None, cache) == environment


@pytest.mark.parametrize("name", LOCAL)
def test_the_setup_command_runs_confined_and_its_files_reach_each_workspace(index, name, make_tree, cache, run_in):
    tree = make_tree({"requirements.txt": "alpha", "app/__init__.py": ""})
    command = f"uv pip install beta && echo 'import beta; print(7)' >app/made.py; touch {cache}/escaped; true"
    environment = build_environment(tree, backend_or_skip(name), cache, command)
    assert run_in(environment, tree, "python -m app.made") == "7"
    assert not (cache / "escaped").exists()
    assert not any(PASSWORD.encode() in file.read_bytes() for file in cache.rglob("*") if file.is_file())


def test_a_failure_shows_its_output_without_credentials_and_is_not_cached(index, make_tree, backend, cache):
    command = f"echo $UV_INDEX_URL; echo $UV_INDEX_URL | grep -o {PASSWORD[:4]}.......; exit 3"
    with pytest.raises(SandboxError, match=r"setup_command failed \(exit code 3\)") as failure:
        build_environment(make_tree({"requirements.txt": "alpha"}), backend, cache, command)
    assert f"***@127.0.0.1:{index.server_port}" in str(failure.value)
    assert PASSWORD not in str(failure.value)
    assert not [path for path in cache.glob("built-*") if path.suffix != ".lock"]


def test_a_login_is_taken_from_netrc_for_the_index_alone(index, make_tree, backend, cache, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login me password {PASSWORD}\nmachine b login b password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{index.server_port}/")
    command = f"! env | grep -q othe[r] && ! cat {tmp_path}/netrc"
    assert "alpha" in build_environment(make_tree({"requirements.txt": "alpha"}), backend, cache, command).modules


def test_a_build_can_be_cancelled(index, make_tree, backend, cache):
    with pytest.raises(Cancelled):
        build_environment(make_tree({"requirements.txt": "alpha"}), backend, cache, "sleep 60", lambda: True)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")
def test_node_workspaces_are_imported_from_the_patched_tree(make_tree, backend, cache, run_in):
    tree = make_tree(
        {
            "package.json": json.dumps({"name": "app", "workspaces": ["packages/*"]}),
            "packages/sum/package.json": json.dumps({"name": "@app/sum", "version": "1.0.0"}),
            "packages/sum/index.js": "console.log('base')",
            ".npmrc": "offline=true",
        }
    )
    environment = build_environment(tree, backend, cache)
    patched = tree.with_files({"packages/sum/index.js": b"console.log('patched')"})
    assert run_in(environment, patched, "node -e \"require('@app/sum')\" && touch node_modules/.cache") == "patched"


@pytest.mark.network
def test_a_package_keeps_its_scripts_and_generated_version_but_not_its_code(make_tree, backend, cache, run_in):
    tree = make_tree(
        {
            "pyproject.toml": '[build-system]\nrequires = ["setuptools", "setuptools-scm"]\n'
            '[project]\nname = "mine"\ndynamic = ["version"]\ndependencies = ["six"]\nscripts.mine = "mine:main"\n'
            '[tool.setuptools]\npackage-dir = {"" = "code"}\n'
            '[tool.setuptools_scm]\nversion_file = "code/mine/_version.py"',
            "code/mine/__init__.py": "def main(): print('base')",
        }
    )
    environment = build_environment(tree, backend, cache)
    code = b"import six\nfrom ._version import version\ndef main(): print('patched', version)"
    assert run_in(environment, tree.with_files({"code/mine/__init__.py": code}), "mine") == "patched 999.0.0"
