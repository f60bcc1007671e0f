"""The folder that holds all local state, readable by its owner alone."""

import os
import secrets
import stat
from pathlib import Path

import platformdirs
from filelock import FileLock


def open_home() -> Path:
    home = Path(os.environ.get("AUTOPLATFORM_HOME") or platformdirs.user_data_dir("autoplatform"))
    home = home.expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if home.stat().st_mode & stat.S_ISVTX:  # such as /tmp, which root must not close to everyone else
            raise SystemExit(f"{home} is shared with other users. Set AUTOPLATFORM_HOME to a folder of its own.")
        home.chmod(0o700)
    except OSError as error:
        raise SystemExit(f"Cannot use {home} ({error.strerror}). Set AUTOPLATFORM_HOME to a folder of yours.") from None
    return home


def secret_key(home: Path) -> str:
    if key := os.environ.get("AUTOPLATFORM_SECRET_KEY"):
        return key
    path = home / "secret-key"
    if not path.exists():
        with FileLock(home / "setup.lock"):
            if not path.exists():
                draft = path.with_suffix(".new")
                draft.touch(mode=0o600)
                with draft.open("w") as file:
                    print(secrets.token_urlsafe(50), end="", file=file, flush=True)
                    os.fsync(file.fileno())  # a power cut must not leave an empty key in place
                draft.replace(path)
    return path.read_text()
