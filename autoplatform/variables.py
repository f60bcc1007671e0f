"""Reading the environment. A bad value ends the program with one sentence."""

import math
import os
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url
from django.http.request import split_domain_port


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def seconds(name: str, default: float) -> float:
    try:
        value = float(text(name) or default)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise SystemExit(f"{name} must be a number of seconds above 0, such as {default}.")
    return value


def count(name: str, default: int) -> int:
    if not (value := text(name) or str(default)).isdecimal():
        raise SystemExit(f"{name} must be a whole number, such as {default}.")
    return int(value)


def choice(name: str, default: str, *others: str) -> str:
    value = text(name).lower() or default
    if value not in (default, *others):
        raise SystemExit(f"{name} must be one of: {', '.join((default, *others))}.")
    return value


def public_url() -> SplitResult | None:
    if not (value := text("AUTOPLATFORM_PUBLIC_URL").lower().rstrip("/")):
        return None
    scheme, _, host = value.partition("://")
    try:
        if scheme in ("http", "https") and split_domain_port(host)[0]:
            return urlsplit(value)
    except ValueError:
        pass
    raise SystemExit("AUTOPLATFORM_PUBLIC_URL must be an address with no path, such as https://platform.example.com.")


def database(home: Path) -> dict[str, Any]:
    if url := text("DATABASE_URL"):
        return _postgresql(url)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home / "db.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _postgresql(url: str) -> dict[str, Any]:
    try:
        found: dict[str, Any] = dict(dj_database_url.parse(url, conn_max_age=None, conn_health_checks=True))
    except ValueError:
        found = {}
    if found.get("ENGINE") != "django.db.backends.postgresql" or not found["NAME"]:
        raise SystemExit(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME, with special characters "
            "percent-encoded. Unset it to use SQLite."
        )
    defaults = {
        "connect_timeout": 5,
        "tcp_user_timeout": 20_000,  # a server that has vanished is noticed, not waited for
        "keepalives_idle": 10,
        # A frozen worker must not keep the write lock from the other hosts.
        "options": "-c idle_in_transaction_session_timeout=10s",
    }
    return found | {"OPTIONS": defaults | found.get("OPTIONS", {})}
