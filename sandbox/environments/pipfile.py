"""Pipenv's way of writing dependencies, as standard requirements."""

from collections.abc import Iterator, Mapping
from typing import Any

from sandbox.environments import poetry

_MARKERS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


def requirements(pipfile: Mapping[str, Any], section: str) -> Iterator[str]:
    for name, entry in pipfile.get(section, {}).items():
        details = {"version": entry} if isinstance(entry, str) else dict(entry)
        # The project itself is always imported from the workspace.
        if details.get("path") in (".", "./"):
            continue
        # All else is Poetry's form under other names.
        details |= {theirs: details[ours] for ours, theirs in (("ref", "rev"), ("file", "url")) if ours in details}
        markers = [f"{key} {details[key]}" for key in _MARKERS if key in details]
        markers += [f"({details['markers']})"] if "markers" in details else []
        yield from poetry.requirements({name: details | ({"markers": " and ".join(markers)} if markers else {})})
