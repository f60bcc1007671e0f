import subprocess
import sys
import venv

import pytest

from sandbox.backends.protocol import SandboxError
from sandbox.environments.bytecode import compile_the_rest
from sandbox.environments.environment import existing_environment
from sandbox.environments.interpreter import describe, locate
from sandbox.environments.offline import copy_own_pytest
from tests.support.sandboxes import eventually


@pytest.fixture
def site(tmp_path):
    venv.create(tmp_path / "checkout" / "my env", symlinks=True)
    return next((tmp_path / "checkout" / "my env").glob("lib/*/site-packages"))


def python_of(site):
    return str(site.parents[2] / "bin" / "python")


def test_all_three_commands_are_the_named_interpreter_through_a_chain_of_links(
    site, cache, tmp_path, run_in, make_tree
):
    (tmp_path / "hop").symlink_to(sys.executable)
    (site.parents[2] / "bin" / "python3").unlink()
    (site.parents[2] / "bin" / "python").unlink()
    (site.parents[2] / "bin" / "python").symlink_to("../../../hop")
    (site / "pytest.py").write_text("import sys\ndef main(): print(sys.prefix)\n")
    environment = existing_environment(str(site.parents[2]), cache)
    show = "-c 'import sys; print(sys.prefix)'"
    output = run_in(environment, make_tree({}), f"python {show}; python3 {show}; pytest")
    assert output.splitlines() == [str(site.parents[2])] * 3


def test_an_unchanged_environment_is_known_without_a_process_and_a_changed_one_gets_a_new_key(site, cache, monkeypatch):
    first = existing_environment(python_of(site), cache)
    with monkeypatch.context() as patched:
        patched.delattr(subprocess, "run")
        assert existing_environment(python_of(site), cache) == first
    (site / "added").mkdir()
    second = existing_environment(python_of(site), cache)
    assert second.key != first.key
    assert second.modules - first.modules == {"added"}
    assert {"json", "sys"} <= first.modules


def test_an_editable_install_neither_shows_the_checkout_nor_shadows_the_patch(site, cache, tmp_path, run_in, make_tree):
    checkout = tmp_path / "checkout"
    for folder in (".git", "source"):
        (checkout / folder).mkdir()
    (checkout / "source" / "mine.py").write_text("print('checkout')")
    (checkout / ".env").write_text("private")
    (site / "mine.pth").write_text(f"{checkout}/source\n")
    environment = existing_environment(python_of(site), cache)
    command = f"python -c 'import mine'; cat {checkout}/.env {checkout}/source/mine.py 2>/dev/null"
    assert run_in(environment, make_tree({"source/mine.py": "print('patched')"}), command) == "patched"


def test_missing_bytecode_is_made_outside_the_environment(site, cache, run_in, make_tree, monkeypatch):
    monkeypatch.setattr("sandbox.environments.environment.compile_the_rest", lambda interpreter, prefix: None)
    copy_own_pytest(site)
    for compiled in site.rglob("*.pyc"):
        compiled.unlink()
    environment = existing_environment(python_of(site), cache)
    loaded = run_in(environment, make_tree({}), "python -v -c 'import pytest' 2>&1 | grep 'code object.*_pytest/main'")
    assert loaded.endswith(".pyc'")
    assert not list(site.rglob("*.pyc"))


def test_other_packages_are_compiled_in_the_background(site, cache, tmp_path):
    (site / "library.py").write_text("raise SystemExit")
    interpreter = describe(locate(python_of(site)), cache).model_copy(update={"standard_library": tmp_path / "none"})
    (prefix := tmp_path / "bytecode").mkdir()
    compile_the_rest(interpreter, prefix)
    assert eventually((prefix / "complete").exists, 120)
    assert list(prefix.rglob("library.*.pyc"))


@pytest.mark.parametrize(
    ("python", "message"), [("/no/such/python", "There is no Python"), ("true", "does not run as")]
)
def test_what_is_no_python_is_refused_in_a_sentence(cache, python, message):
    with pytest.raises(SandboxError, match=message):
        existing_environment(python, cache)
