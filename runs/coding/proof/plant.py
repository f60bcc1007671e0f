"""A failing test for JavaScript runners, which cannot be reached from inside as pytest and unittest can."""

import re

from runs.coding.proof.trial import Trial
from sandbox.git.tree import Tree
from sandbox.testing.report import Report

_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_DECLARATION = re.compile(rb"^\s*(test|it)\(\s*('[^'\n]*'|\"[^\"\n]*\")", re.MULTILINE)
_ASSERTION = re.compile(rb"(?<![.\w])(?:assert\.(?:equal|strictEqual|deepEqual|deepStrictEqual)|expect)(?=\()")


def plant_is_missed(trial: Trial, tree: Tree, report: Report) -> bool:
    """Whether a failing twin of a test, written with that file's own means of asserting, is reported as passing."""
    failures = (trial.claim.baseline.cases[name] for name in trial.targets if name in trial.claim.baseline.cases)
    for path in dict.fromkeys([*(case.path for case in failures), *trial.test_files]):
        text = (tree.read(path) if _SCRIPT.search(path) and path not in trial.hidden_files else None) or b""
        declaration, assertion = _DECLARATION.search(text), _ASSERTION.search(text)
        if declaration and assertion:
            check = b"expect(1).toBe(2)" if assertion[0] == b"expect" else assertion[0] + b"(1, 2)"
            twin = b"\n;%s(%s, () => { %s; });\n" % (declaration[1], declaration[2], check)
            planted = trial.run(tree.with_files({path: text + twin}), trial.plan, quiet=True)
            grew = len(planted.having("passed")) > len(report.having("passed"))
            return grew and len(planted.having("failed")) <= len(report.having("failed"))
    return False
