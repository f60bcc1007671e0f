"""The bytes of an event. They are hashed and signed, so a change to them needs a new version, beside this one."""

import json
from json.encoder import encode_basestring_ascii as quote

VERSION = 1


def canonical(value: object) -> str:
    """ASCII JSON with sorted keys and no spaces. Dates, decimals and the like become their text."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False, default=str)


def encode(
    number: int, at: str, kind: str, actor_kind: str, actor: str, run: str, project: str, files: str, data: str
) -> bytes:
    """Made from the very columns that are searched, so that none of them can be altered unnoticed.

    `at` is UTC as datetime.isoformat() gives it, with no zone; `files` and `data` are canonical JSON already.
    """
    return (
        f'{{"v":{VERSION},"id":{number},"at":"{at}Z","kind":{quote(kind)},"actor_kind":{quote(actor_kind)},'
        f'"actor":{quote(actor)},"run":{quote(run)},"project":{quote(project)},"files":{files},"data":{data}}}'
    ).encode()


def storable(text: str) -> str:
    """Text as an indexed column can hold it: no NUL, no lone surrogate, and within PostgreSQL's limit for a key."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")[:500]
