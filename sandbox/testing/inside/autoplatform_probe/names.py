"""How tests are grouped by their names. Used on both sides of the sandbox's wall."""

from __future__ import annotations

import re

# The case that stands for the command as a whole, where it fails and no single test can be blamed.
COMMAND = "(test command)"


def groups(name: str, path: str) -> set[str]:
    """The test's own name and the name of all that holds it: function, class, module, file and folders."""
    plain = name.partition("[")[0] if "::" in name else name
    by_file = "::" in name or name == path
    found = {plain[: cut.start()] for cut in re.finditer("::" if by_file else r"\.| > ", plain)}
    found.update(path[: cut.start()] for cut in re.finditer("/", path))
    if not by_file and path.endswith(".py"):
        # unittest knows a module that it could not import by its last name alone.
        found.add(path.rpartition("/")[2][: -len(".py")])
    return (found | {name, plain, path}) - {""}
