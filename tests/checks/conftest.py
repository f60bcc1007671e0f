import sys

import pytest

from runs.coding.checks.refusals import Submission, refusals

MODULES = frozenset({*sys.stdlib_module_names, "pytest", "django"})


@pytest.fixture
def patched(make_tree):
    """A base tree and a patch on it. None deletes a file."""

    def make(before, after):
        base = make_tree(before)
        return base, [base.change(path, new.encode() if isinstance(new, str) else new) for path, new in after.items()]

    return make


@pytest.fixture
def refused(patched):
    """All the refusals of a patch as one text, which is empty for a fit patch."""

    def check(after, before=None, **options):
        base, patch = patched(before or {"calc.py": "X = 1\n"}, after)
        return "\n".join(refusals(Submission(base, patch, **{"modules": MODULES} | options)))

    return check
