"""What every job sees of the host, whichever backend enforces it."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sandbox.backends.protocol import Job, SandboxError

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_SOFTWARE = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu")
# Named one by one: a job started by root owns, and so could read, every secret in /etc.
_ETC = (
    "alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime", "timezone", "locale.alias", "os-release",
    "debian_version", "nsswitch.conf", "host.conf", "gai.conf", "protocols", "services", "mime.types", "magic",
    "httpd/conf/mime.types", "apache2/mime.types",
    "fonts", "terminfo", "python3*", "java*", "crypto-policies", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf",
    "ca-certificates", "pki/ca-trust", "pki/tls/cert.pem", "pki/tls/certs/ca-bundle*", "pki/tls/openssl.cnf",
)  # fmt: skip
_NAME_LOOKUP = ("/etc/resolv.conf", "/etc/hosts")
# Under /usr, but where people keep their own configuration and applications.
_PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var")


@cache
def _system_paths() -> list[Path]:
    return [*map(Path, _SOFTWARE), *(path for pattern in _ETC for path in Path("/etc").glob(pattern))]


def readable_paths(job: Job) -> list[Path]:
    paths = [*_system_paths(), *map(Path, _NAME_LOOKUP if job.network else ()), *job.readable]
    return [path for path in dict.fromkeys(paths) if os.access(path, os.F_OK)]


def hidden_folders() -> list[Path]:
    """Folders that stay out of sight even inside a readable one. A path that a job names inside them still shows."""
    folders = [*_PRIVATE, os.environ.get("AUTOPLATFORM_HOME", "")]
    return [Path(folder).expanduser().resolve() for folder in folders if folder and Path(folder).expanduser().is_dir()]


def variables(job: Job, home: Path, temporary: Path) -> dict[str, str]:
    for name, value in job.env.items():
        # bubblewrap would read what follows a NUL as options of its own.
        if not name or "=" in name or "\0" in name + value:
            raise SandboxError(f"The variable {name!r} cannot be set: its name is empty or has '=', or it holds a NUL.")
    return {"PATH": SYSTEM_PATH, "HOME": str(home), "TMPDIR": str(temporary), "LANG": "C.UTF-8", **job.env}


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def links_to(path: Path) -> list[Path]:
    """Every symbolic link that is followed on the way to an existing path, each in its real folder."""
    links, here = [], Path("/")
    for part in path.absolute().parts[1:]:
        here = here.parent if part == ".." else here / part
        if here.is_symlink():
            links += [here, *links_to(here.parent / here.readlink())]
            here = here.resolve()
    return links


def installation(prefix: Path) -> list[Path]:
    """The software under a prefix. The prefix itself may be a checkout or `~/.local`, and hold much else."""
    names = ["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"]
    if (prefix / "conda-meta").is_dir():
        names += ["share", "ssl"]
    return [prefix / name for name in names if (prefix / name).exists()]
