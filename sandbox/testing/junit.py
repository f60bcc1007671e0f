"""JUnit XML, in which any runner can give a result for each test."""

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from sandbox.git.tree import Tree
from sandbox.testing.report import Case
from sandbox.testing.tracebacks import failure_in


def read_junit(documents: Iterable[str], tree: Tree) -> dict[str, Case]:
    """The cases of every document that is well-formed. Tests that share a name are numbered."""
    cases, seen = {}, Counter[str]()
    for document in documents:
        try:
            root = ElementTree.fromstring(document)
        except ElementTree.ParseError:
            continue
        for name, element in _testcases(root):
            seen[name] += 1
            cases[name if seen[name] == 1 else f"{name} ({seen[name]})"] = _case(element, tree)
    return cases


def _testcases(root: ElementTree.Element) -> Iterator[tuple[str, ElementTree.Element]]:
    pending = [("", root)]
    while pending:
        suite, element = pending.pop()
        name = element.get("name", "")
        if element.tag == "testcase":
            # Node gives every test the class "test", and its real place by nesting suites.
            owner = element.get("classname", "")
            yield " > ".join(filter(None, [suite if owner in ("", "test") else owner, name])), element
        else:
            inner = " > ".join(filter(None, [suite, name]))[-500:] if element.tag == "testsuite" else suite
            pending += [(inner, child) for child in reversed(element)]


def _case(element: ElementTree.Element, tree: Tree) -> Case:
    path = next((path for key in ("file", "name", "classname") if (path := element.get(key, "")) in tree), "")
    # A test that is marked as to do may fail without failing the run.
    if element.find("skipped") is not None:
        return Case(outcome="skipped", path=path)
    for problem in (*element.findall("failure"), *element.findall("error")):
        message, text = problem.get("message", ""), problem.text or ""
        failure = failure_in(text or message, tree)
        failure.exception = failure.exception or problem.get("type", "")
        failure.message = message[:1000] or failure.message
        return Case(outcome="failed", path=path or next((frame.path for frame in failure.frames), ""), failure=failure)
    return Case(outcome="passed", path=path)
