import os
import subprocess

import pytest

from runs.coding.agents.changes import Uncollectable, collect, snapshot
from runs.coding.agents.programs import _interpreter_of, named_in
from runs.coding.secrets import mask
from sandbox.git.tree import EXECUTABLE, FILE, LINK, Change
from sandbox.workspace import checkout

SECRET = "TOKEN = 'ghp_" + "aB3dE5" * 6 + "'\n"
FILES = {
    "a/x.py": "a\n",
    "b/x.py": "b\n",
    ".gitignore": "*.log\nout/\n!\n",
    "a/.gitignore": "!keep.log\n",
    "out/tracked.txt": "old\n",
    "windows.py": "one\r\ntwo\r\n",
    "settings.py": SECRET,
}


@pytest.fixture
def after(make_tree, tmp_path):
    """The changes that a shell script makes, by path."""

    def run(script):
        tree = make_tree(FILES).with_changes([Change("run.sh", None, b"old\n", EXECUTABLE)])
        checkout(tree, folder := tmp_path / "copy")
        before = snapshot(folder)
        # As long as a sandbox takes to start, and longer than a tick of the file system's clock.
        subprocess.run(["sh", "-ec", f"sleep 0.02; {script}"], cwd=folder, check=True)
        return {change.path: change for change in collect(folder, before, tree)}

    return run


def contents(changes):
    return {path: change.after for path, change in changes.items()}


def test_edits_new_files_and_deletions_are_found(after):
    changes = after("echo c >a/x.py; rm -r b; echo n >'new é.py'; touch settings.py")
    assert contents(changes) == {"a/x.py": b"c\n", "b/x.py": None, "new é.py": b"n\n"}


def test_an_edit_that_keeps_size_and_time_is_found(after):
    assert set(after("cp -p a/x.py ../old; echo z >a/x.py; touch -r ../old a/x.py")) == {"a/x.py"}


def test_swapped_folders_are_found(after):
    assert contents(after("mv a c; mv b a; mv c b"))["a/x.py"] == b"b\n"


def test_litter_and_ignored_files_are_left_out_unless_tracked(after):
    script = """
        mkdir -p .git/hooks a/.git a/__pycache__ .aider.tags.cache.v4; echo new >out/tracked.txt
        touch .git/config a/.git/HEAD a/__pycache__/x.pyc .aider.tags.cache.v4/db .aider.chat.history.md
        touch run.log b/run.log out/new a/keep.log
    """
    assert set(after(script)) == {"out/tracked.txt", "a/keep.log"}


def test_links_are_taken_as_links_and_pipes_are_not_opened(after, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "x.py").write_text("private\n")
    changes = after("rm -r b; ln -s ../outside b; ln -sf ../../outside/x.py a/.gitignore; mkfifo pipe")
    assert contents(changes) == {"b": b"../outside", "b/x.py": None, "a/.gitignore": b"../../outside/x.py"}
    assert changes["b"].mode == LINK


def test_a_mode_is_gained_on_purpose_but_not_lost_by_saving(after):
    changes = after("chmod +x a/x.py; echo new >t; mv t run.sh; echo c >b/x.py")
    assert [changes[path].mode for path in ("a/x.py", "run.sh", "b/x.py")] == [EXECUTABLE, EXECUTABLE, FILE]


def test_line_ends_and_masked_secrets_come_back(after):
    changes = after(f"printf 'one\\nthree\\n' >windows.py; printf \"{mask(SECRET)}X = 1\\n\" >settings.py")
    assert contents(changes) == {"windows.py": b"one\r\nthree\r\n", "settings.py": f"{SECRET}X = 1\n".encode()}


@pytest.mark.parametrize("script", ["truncate -s 1T big", "seq 1100 | xargs touch", f"mkdir -p {'d/' * 120}"])
def test_too_much_is_refused_unread(after, script):
    with pytest.raises(Uncollectable, match="Remove"):
        after(script)


def test_a_file_that_cannot_be_read_is_feedback(after):
    script = "echo c >a/x.py; chmod 0 a/x.py"
    if os.geteuid() == 0:
        assert set(after(script)) == {"a/x.py"}
    else:
        with pytest.raises(Uncollectable, match="readable"):
            after(script)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("A=1 /opt/bin/agent --config /etc/private", [("/opt/bin/agent", None)]),
        ("cd src && python3 -u '/opt/my agent.py' /etc/private", [("cd", None), ("python3", "/opt/my agent.py")]),
        ("cat /etc/private | ./tools/agent", [("cat", None)]),
        ("python -c /etc/private", [("python", None)]),
        ("timeout 60 python -W ignore /opt/a.py -c /etc/private", [("python", "/opt/a.py")]),
        ("bash -ec 'cd src\npython /opt/a.py > log'", [("bash", None), ("cd", None), ("python", "/opt/a.py")]),
        ("python - <<EOF\n/etc/private\nEOF", [("python", None)]),
        ("agent 'unclosed", []),
    ],
)
def test_only_programs_and_their_scripts_are_opened_to_the_sandbox(command, expected):
    assert [(name, script and str(script)) for name, script in named_in(command)] == expected


@pytest.mark.parametrize(("second_line", "interpreter"), [("echo hello", "sh"), ("'''exec' python \"$0\"", "python")])
def test_a_shell_script_in_a_virtual_environment_is_python_only_if_an_installer_wrote_it(
    tmp_path, second_line, interpreter
):
    (tmp_path / "bin").mkdir()
    (tmp_path / "pyvenv.cfg").touch()
    (script := tmp_path / "bin/agent").write_text(f"#!/bin/sh\n{second_line}\n")
    assert _interpreter_of(script).name == interpreter
