"""Plants bugs in real libraries and counts how often the faulty line is in the builder's first prompt.

python -m benchmarks.context [--seed N] [--bugs N]
"""

import argparse
import ast
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.releases import release
from runs.coding.builder import Task, propose, traced
from runs.coding.proof.account import account
from runs.coding.proof.layout import is_test_path
from runs.llm.messages import Completion, Message
from runs.llm.tokens import estimate_tokens
from sandbox.backends.choose import choose_backend
from sandbox.environments.environment import existing_environment
from sandbox.git.mirror import Mirror
from sandbox.git.tree import Tree
from sandbox.testing.tester import Suite, Tester

GOAL = "Some tests fail. Find the bug and fix it."
SWAPS = {
    "==": "!=",
    "!=": "==",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "+": "-",
    "-": "+",
    "and": "or",
    "or": "and",
}
SWAPS |= {"is": "is not", "is not": "is", "in": "not in", "not in": "in"}


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    package: str
    tests: str


LIBRARIES = [
    Library("cachetools", "5.5.2", "src/cachetools/", "tests"),
    Library("h11", "0.16.0", "h11/", "h11/tests --ignore h11/tests/test_against_stdlib_http.py"),
    Library("semver", "3.0.4", "src/semver/", "tests"),
    Library("sqlparse", "0.5.3", "sqlparse/", "tests"),
    Library("toolz", "1.0.0", "toolz/", "toolz/tests"),
]


@dataclass(frozen=True)
class Bug:
    path: str
    line: int
    task: Task


def mutations(source: bytes) -> Iterator[tuple[int, int, int, str]]:
    """Line, first and last column, and new text of each small mistake that can be made inside a function."""
    lines = source.splitlines()
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    for node in (node for function in functions for statement in function.body for node in ast.walk(statement)):
        if not isinstance(node, ast.expr) or node.lineno != node.end_lineno:
            continue
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            wrong = not node.value if isinstance(node.value, bool) else node.value + 1
            yield node.lineno - 1, node.col_offset, node.end_col_offset or 0, str(wrong)
        elif isinstance(node, ast.Compare | ast.BinOp | ast.BoolOp):
            left, right = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)][:2]
            start, stop = left.end_col_offset or 0, right.col_offset
            if swapped := SWAPS.get(lines[node.lineno - 1][start:stop].decode().strip()):
                yield node.lineno - 1, start, stop, f" {swapped} "


def plant(tester: Tester, tree: Tree, package: dict[str, bytes], seed: int) -> Iterator[Bug]:
    """Mistakes in a seeded order, leaving out those that no test notices and those that make the suite hang."""
    passing = set(tester.run(tree).having("passed"))
    if not passing:
        raise SystemExit("No test passes on the release as it is.")
    choices = sorted({(path, *mutation) for path, source in package.items() for mutation in mutations(source)})
    random.Random(seed).shuffle(choices)
    for path, line, start, stop, text in choices:
        lines = package[path].splitlines(keepends=True)
        lines[line] = lines[line][:start] + text.encode() + lines[line][stop:]
        broken = tree.with_files({path: b"".join(lines)})
        report = tester.run(broken)
        targets = [name for name in report.having("failed") if name in passing]
        if targets and not report.exceeded:
            task = Task(GOAL, broken, broken, report, account(report, targets), targets)
            yield Bug(path, line, traced(task, tester))


def first_prompt(task: Task) -> str:
    sent: list[Message] = []

    def ask(messages: list[Message]) -> Completion:
        sent.extend(messages)
        return Completion("HANDOVER: Only measuring.")

    propose(task, ask)
    return "\n".join(message["content"] for message in sent)


def shows(prompt: str, bug: Bug) -> bool:
    """Whether the faulty line is among the code shown. A mention in a traceback does not count."""
    section = re.search(rf"(?ms)^{re.escape(bug.path)}(?: \(excerpt\))?\n(`{{3,}})\n(.*?)\n\1$", prompt)
    number = 0
    for row in section[2].split("\n") if section else ():
        gap = re.fullmatch(r"\[lines \d+-(\d+) not shown\]", row)
        if not gap and number == bug.line:
            return True
        number = int(gap[1]) if gap else number + 1
    return False


def bugs_in(library: Library, mirror: Mirror, home: Path, seed: int, count: int) -> tuple[list[Bug], int]:
    """The planted bugs, and the tokens of the package's own code without its tests."""
    files = release(library.name, library.version)
    paths = [path for path in files if path.startswith(library.package) and path.endswith(".py")]
    package = {path: files[path] for path in paths if not is_test_path(path)}
    environment = existing_environment(sys.executable, home / "environments")
    command = f"python -m pytest -q -o addopts= {library.tests}"
    suite = Suite(command, environment, {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, timeout=20)
    tester = Tester(choose_backend(), suite, home / "workspaces")
    bugs = list(islice(plant(tester, mirror.empty_tree().with_files(files), package, seed), count))
    return bugs, sum(estimate_tokens(source.decode()) for source in package.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--bugs", type=int, default=12, help="for each library")
    options = parser.parse_args()
    results: list[tuple[bool, int, int]] = []
    print("| Library | Faulty line shown | Mean prompt, tokens | Package, tokens | Share |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        mirror = Mirror(Path(folder) / "mirror.git")
        for library in LIBRARIES:
            bugs, package = bugs_in(library, mirror, Path(folder), options.seed, options.bugs)
            prompts = [(first_prompt(bug.task), bug) for bug in bugs]
            measured = [(shows(prompt, bug), estimate_tokens(prompt), package) for prompt, bug in prompts]
            print(_row(f"{library.name} {library.version}", measured), flush=True)
            results += measured
        mirror.close()
    print(_row("All", results))


def _row(name: str, results: list[tuple[bool, int, int]]) -> str:
    count, (shown, prompt, package) = len(results), map(sum, zip(*results, strict=True))
    return f"| {name} | {shown} of {count} | {prompt // count:,} | {package // count:,} | {prompt / package:.0%} |"


if __name__ == "__main__":
    main()
