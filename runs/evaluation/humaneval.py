"""HumanEval as tasks. The visible tests are the examples in each docstring; the benchmark's own tests are held out."""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress

from approvals.errors import Invalid
from runs.evaluation.tasks import Task

_GIVES = re.compile(r"[ \t]*(?:#[ \t]*)?(?:={1,2}>|->|➞|==?|(?:should )?returns?|(?=\n))\s*")
# Examples that the benchmark's own solution contradicts.
WRONG_EXAMPLES = {
    "median([-10, 4, 6, 1000, 10, 20])",
    "sort_array([1, 5, 2, 3, 4])",
    "sort_array([-2, -3, -4, -5, -6])",
    "tri(1)",
    "tri(2)",
    "tri(4)",
    "bf('Earth', 'Mercury')",
}


def humaneval_tasks() -> dict[str, Task]:
    try:
        from human_eval.data import read_problems
    except ImportError:
        raise Invalid(
            f"HumanEval is not installed. Run: {shlex.quote(sys.executable)} -m pip install human-eval"
        ) from None
    return {name: _task(problem) for name, problem in read_problems().items()}


def _task(problem: Mapping[str, str]) -> Task:
    name, prompt = problem["entry_point"], problem["prompt"]
    checks = [
        f"assert {call} == {f'pytest.approx({value!r})' if isinstance(value, float) else repr(value)}"
        for call, value in examples(name, prompt).items()
        if call not in WRONG_EXAMPLES
    ]
    # With no example to go by, all that can be asked is that there is a body.
    checks = checks or [f'assert "NotImplementedError" not in {name}.__code__.co_names']
    imports = "import pytest\n\n" * any("pytest." in check for check in checks) + f"from solution import {name}\n"
    visible = imports + "".join(f"\n\ndef test_{name}_{n}():\n    {check}\n" for n, check in enumerate(checks, 1))
    # The benchmark's tests use the prompt's helpers, which the solution must not be able to replace.
    answer = "from solution import solution" if name == "solution" else f"{name} = solution.{name}"
    held_out = f"import solution\n{prompt}\n{problem['test']}\n\n{answer}\n"
    return Task(
        goal=f"Write the body of `{name}` in solution.py, as its docstring describes.",
        files={"solution.py": f"{prompt.strip()}\n    raise NotImplementedError\n", "test_solution.py": visible},
        held_out={"test_held_out.py": f"{held_out}\n\ndef test_held_out():\n    check({name})\n"},
        solution={"solution.py": prompt + problem["canonical_solution"]},
    )


def examples(name: str, prompt: str) -> dict[str, object]:
    """Each call with literal arguments that the docstring follows with a literal result."""
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for start in re.finditer(rf"(?<!def )\b{name} ?\(", prompt):
            text = prompt[start.start() :]
            call, end = next(_calls(text), ("", 0))
            if call and (gives := _GIVES.match(text, end)) and (values := _result(text[gives.end() :])):
                found[call] = values[0]
    return found


def _calls(text: str) -> Iterator[tuple[str, int]]:
    for bracket in re.finditer(r"\)", text):
        with suppress(SyntaxError, ValueError):
            call = ast.parse(text[: bracket.end()], mode="eval").body
            if isinstance(call, ast.Call):
                for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                    ast.literal_eval(argument)
                yield ast.unparse(call), bracket.end()


def _result(text: str) -> list[object]:
    """The value on this line, if there is one. A sum that is worked out ends with it."""
    line = re.sub(r"^(true|false)\b", lambda word: word[0].title(), text.partition("\n")[0].strip())
    for spelling in (line, line.removesuffix("."), line.rpartition(" = ")[2]):
        with suppress(SyntaxError, ValueError):
            return [ast.literal_eval(spelling)]
    return []
