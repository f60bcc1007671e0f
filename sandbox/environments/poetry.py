"""Poetry's way of writing dependencies, as standard requirements."""

import re
from collections.abc import Iterator, Mapping
from typing import Any


def requirements(table: Mapping[str, Any]) -> Iterator[str]:
    for name, entry in table.items():
        for choice in entry if isinstance(entry, list) else [entry]:
            details = {"version": choice} if isinstance(choice, str) else choice
            if name != "python" and not details.get("optional"):
                yield _requirement(name, details)


def specifier(constraint: str) -> str:
    """Alternatives have no standard form: the last, by custom the newest, is taken."""
    clauses = re.findall(r"(\^|~=?|[<>!=]=?|)\s*(\d[\w.*+!-]*)", constraint.rpartition("|")[2])
    return ",".join(_clause(operator, version) for operator, version in clauses)


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{operator if operator not in ('', '=') else '=='}{version}"
    numbers = [int(number) for number in re.split(r"[^\d.]", version)[0].split(".") if number]
    last = len(numbers) - 1
    raised = min(1, last) if operator == "~" else next((i for i, number in enumerate(numbers) if number), last)
    return f">={version},<{'.'.join(map(str, [*numbers[:raised], numbers[raised] + 1]))}"


def _requirement(name: str, details: Mapping[str, Any]) -> str:
    extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    if "path" in details:
        return f"./{details['path']}{extras}"
    if "git" in details:
        revision = details.get("rev") or details.get("tag") or details.get("branch") or "HEAD"
        inner = f"#subdirectory={details['subdirectory']}" if "subdirectory" in details else ""
        wanted = f" @ git+{details['git']}@{revision}{inner}"
    else:
        wanted = f" @ {details['url']}" if "url" in details else specifier(details.get("version", ""))
    markers = [f"({details['markers']})"] if "markers" in details else []
    markers += [f"sys_platform == '{details['platform']}'"] if "platform" in details else []
    for operator, version in re.findall(r"([<>!=~]+)([^,]+)", specifier(details.get("python", ""))):
        markers.append(
            f"{'python_full_version' if version.count('.') > 1 else 'python_version'} {operator} '{version}'"
        )
    return f"{name}{extras}{wanted}" + (f" ; {' and '.join(markers)}" if markers else "")
