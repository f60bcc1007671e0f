"""What every local backend holds. Each target is a file, socket or process that the test made itself."""

import os
import resource
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from sandbox.backends.protocol import Job, SandboxError
from sandbox.backends.view import readable_paths
from tests.support.sandboxes import Box


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    file = tmp_path / "outside" / "file"
    file.write_text("private")
    return file


def test_files_that_were_not_named_cannot_be_read(box, outside):
    (box.workspace / "link").symlink_to(outside)
    reads = [f"open('{outside}')", f"os.listdir('{outside.parent}')", "open('link')"]
    assert box.allowed(*reads) == []
    assert box.allowed(*reads, readable=[outside.parent]) == reads


@pytest.mark.parametrize("readable", [True, False])
def test_nothing_outside_the_workspace_can_be_changed(box, outside, readable):
    (box.workspace / "link").symlink_to(outside)
    before = outside.stat()
    changes = [
        f"open('{outside}', 'a')",
        f"open('{outside}.new', 'w')",
        f"os.truncate('{outside}', 0)",
        f"os.unlink('{outside}')",
        f"os.rename('{outside}', 'mine')",
        f"os.link('{outside}', 'mine')",
        f"os.chmod('{outside}', 0o777)",
        f"os.chown('{outside}', os.getuid(), os.getgid())",
        f"os.utime('{outside}', (1, 1))",
        f"os.setxattr('{outside}', 'user.mark', b'1')",
        "os.chmod('link', 0o777)",
        "os.chmod('../outside/file', 0o777)",
        "os.utime('link', (1, 1))",
        f"os.fchmod(os.open('{outside}', os.O_RDONLY), 0o777)",
        f"os.utime(os.open('{outside}', os.O_RDONLY), (1, 1))",
        f"import fcntl; fcntl.ioctl(os.open('{outside}', os.O_RDONLY), 0x40086602, (0x80040).to_bytes(8, 'little'))",
    ]
    assert box.allowed(*changes, readable=[outside.parent] if readable else []) == []
    assert outside.stat().st_ctime_ns == before.st_ctime_ns
    assert list(outside.parent.iterdir()) == [outside]


def test_ordinary_file_work_succeeds_in_the_workspace_home_and_temporary_folder(box):
    result = box.python("""
        import os, shutil, subprocess, tempfile
        for folder in (os.getcwd(), os.environ["HOME"], tempfile.mkdtemp()):
            os.chdir(folder)
            os.mkdir("a")
            name = "a/café"
            open(name, "w").close()
            os.symlink("missing", "a/link")
            os.chmod(name, 0o750)
            os.utime(name, (5, 7))
            os.utime("a/link", (5, 9), follow_symlinks=False)
            shutil.copytree("a", "b", symlinks=True)
            subprocess.run("cp -a b c && tar cf c.tar c && rm -r c && tar xf c.tar && touch c", shell=True, check=True)
            copy = os.stat("c" + name[1:])
            print(oct(copy.st_mode), copy.st_mtime, os.lstat("c/link").st_mtime)
    """)
    assert result.output == "0o100750 7.0 9.0\n" * 3


def test_a_pytest_suite_with_temporary_files_passes(box):
    (box.workspace / "test_it.py").write_text(
        "import asyncio, getpass, shutil, subprocess\n"
        "def test_it(tmp_path):\n"
        "    shutil.copy(__file__, tmp_path)\n"
        "    subprocess.run(['git', 'init', '-q', tmp_path], check=True)\n"
        "    asyncio.run(asyncio.sleep(0))\n"
        "    assert getpass.getuser()\n"
    )
    assert "1 passed" in box.shell("pytest -q", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}).output


def test_home_and_temporary_folder_last_for_one_job(box):
    first = box.shell('touch "$HOME/mark" "$TMPDIR/mark" && echo "$HOME/mark" "$TMPDIR/mark"')
    assert first.exit_code == 0
    assert not any(Path(mark).exists() for mark in first.output.split())
    assert box.shell('find "$HOME" "$TMPDIR" -type f -name mark').output == ""


@pytest.mark.parametrize("through_link", [False, True])
def test_the_platforms_home_is_hidden_inside_a_readable_folder(box, tmp_path, monkeypatch, through_link):
    home = tmp_path / "opt" / "state" / "home"
    inside = Box(box.backend, home / "workspaces" / "mine", None, box.environment)
    for file in (home / "secret-key", home / "workspaces" / "other", home / "tool", home.parent / "beside"):
        file.touch()
    (tmp_path / "link").symlink_to(tmp_path / "opt")
    (home.parent / "shortcut").symlink_to(home)
    monkeypatch.setenv("AUTOPLATFORM_HOME", str(home))
    named = tmp_path / ("link" if through_link else "opt")
    fine = [f"open('{named}/state/beside')", f"open('{home}/tool')", "open('new', 'w')"]
    hidden = [f"open('{named}/state/{folder}/secret-key')" for folder in ("home", "shortcut")] + ["open('../other')"]
    assert inside.allowed(*fine, *hidden, readable=[named, home / "tool"]) == fine


def test_no_private_file_of_etc_is_shown():
    shown = [path.resolve() for path in readable_paths(Job([], Path("/"), network=True)) if path.parts[1] == "etc"]
    files = [file for path in shown for file in (path, *path.rglob("*")) if not file.is_symlink()]
    assert files
    assert [file for file in files if not file.stat().st_mode & stat.S_IROTH] == []


def test_only_the_jobs_own_variables_are_set(box, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "sk-private")
    variables = dict(line.split("=", 1) for line in box.shell(["env"], env={"MINE": "a b'$c"}).output.splitlines())
    assert variables["MINE"] == "a b'$c"
    assert set(variables) <= {
        "MINE",
        "HOME",
        "TMPDIR",
        "LANG",
        "PWD",
        "SHLVL",
        "_",
        "GIT_CONFIG_NOSYSTEM",
        *box.environment.variables,
    }


def test_a_variable_cannot_smuggle_in_options(box):
    with pytest.raises(SandboxError, match="NUL"):
        box.start("true", env={"MINE": "x\0--share-net"})


def test_sockets_of_the_host_cannot_be_reached(box, tmp_path, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("short") / "socket")
    abstract = f"\0{os.getpid()}-{tmp_path.name}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as named,
        socket.socket(socket.AF_UNIX) as unnamed,
    ):
        udp.bind(("127.0.0.1", 0))
        for server, address in ((named, path), (unnamed, abstract)):
            server.bind(address)
            server.listen()
        attempts = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect({path!r})",
            f"socket.socket(socket.AF_UNIX).connect({abstract!r})",
            f"s = socket.socket(type=socket.SOCK_DGRAM); s.connect({udp.getsockname()}); s.send(b'x'); s.send(b'x')",
        ]
        assert box.allowed(*attempts) == []
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
        assert box.allowed(*attempts[:2], network=True) == attempts[:1]


def test_a_job_opens_no_port_on_the_host(box):
    listened = box.allowed("socket.socket().listen()")
    network = box.shell("readlink /proc/self/ns/net").output.strip()
    assert not listened or (network.startswith("net:") and network != str(Path("/proc/self/ns/net").readlink()))


def test_a_job_can_use_a_unix_socket_of_its_own(box):
    steps = [
        "path, server = os.environ['TMPDIR'] + '/own', socket.socket(socket.AF_UNIX)",
        "server.bind(path); server.listen()",
        "socket.socket(socket.AF_UNIX).connect(path)",
    ]
    assert box.allowed(*steps) == steps


def test_processes_of_the_host_cannot_be_touched(box):
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE, env={"KEY": "1"}) as other:
        attempts = [
            f"os.kill({other.pid}, 9)",
            f"open('/proc/{other.pid}/environ').read()",
            f"open('/proc/{other.pid}/cmdline').read()",
            f"resource.prlimit({other.pid}, {resource.RLIMIT_NOFILE}, (3, 3))",
            f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)",
            f"os.sched_setaffinity({other.pid}, [0])",
        ]
        own = ["os.nice(1)", "resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))"]
        assert box.allowed(*attempts, *own) == own
        other.communicate(b"\n")
    assert other.returncode == 0


def test_a_job_has_no_capabilities(box):
    assert box.shell("grep CapEff /proc/self/status").output.split() == ["CapEff:", "0" * 16]
