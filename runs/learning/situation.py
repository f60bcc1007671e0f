"""What an attempt is up against, in a form that can be compared with an earlier one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from runs.coding.context.clues import terms
from runs.coding.proof.layout import hidden_matcher, is_test_path
from runs.coding.proof.outcomes import is_hidden
from runs.coding.secrets import mask
from sandbox.testing.report import COMMAND, NOT_RUN, Failure, Report

MOST_WORDS, MOST_FILES, SIGNATURE_LENGTH = 24, 6, 200
_ACCIDENTS = [
    (re.compile(r"(?<![\w.])(?:/[\w.@+-]+){2,}"), "PATH"),
    (re.compile(r"(?<![\w.])-?(?:0x[0-9a-f]+|\d[\d.]*(?:e[+-]?\d+)?)\b|\b[0-9a-f]{8}[0-9a-f-]{4,}\b"), "N"),
    (re.compile(r"[.,]? Did you mean.*"), ""),
]
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.*?)\1""")
_CALL = re.compile(r"(?<!\w)([A-Za-z_]\w*+)\(")
_HELPERS = re.compile(
    r"assert.*|expect|to[A-Z].*|.*[eE]qual|approx|raises|len|list|set|dict|tuple|str|int|float|bool|sorted|round|abs"
    r"|sum|min|max|all|any|isinstance|type|repr|range|get|main|run"
)
_COMPARISON = re.compile(r"Assert|Failed|Hang|Crash|NotImplemented|^$")
_ANY_CAUSE = re.compile(r"by zero|out of (range|bounds)|recursion|call stack|values to unpack|No such file|timed out")
# Words that any goal may hold, whatever it is about.
_EMPTY = terms(
    "make tests pass passing failing fail fails fix add write implement change update function file code bug error "
    "should must when that this with from into its not wrong return returns new support use are has have but"
)


@dataclass(frozen=True)
class Situation:
    error_class: str = ""
    # The failure's message, less what differs from one occurrence to the next.
    signature: str = ""
    # The test that fails, and the functions that it fails in.
    subjects: Sequence[str] = ()
    files: Sequence[str] = ()
    words: Sequence[str] = ()

    @property
    def shape(self) -> str:
        return _QUOTED.sub("_", self.signature)

    @property
    def names(self) -> list[str]:
        """What the message quotes."""
        return sorted(name for _, name in _QUOTED.findall(self.signature))

    @property
    def is_telling(self) -> bool:
        """Whether the message points at one cause wherever it turns up, as `division by zero` does not."""
        if _COMPARISON.search(self.error_class) or _ANY_CAUSE.search(self.signature):
            return False
        return len(self.signature.split()) >= 3 or any(len(name) > 5 for name in self.names)


def words_of(text: str) -> list[str]:
    """The longest telling words, in order."""
    found = (word for word in terms(mask(text[:4000])) - _EMPTY if len(word) < 30)
    return sorted(sorted(found, key=lambda word: (-len(word), word))[:MOST_WORDS])


def signature_of(message: str, error_class: str = "") -> str:
    lines = [line.strip() for line in mask(message[:4000]).splitlines() if line.strip()] or [""]
    # A file that cannot be imported gives a whole traceback, which ends with the cause.
    line = next((line for line in lines if error_class and f"{error_class}:" in line), lines[0])
    line = line.split(f"{error_class}:", 1)[-1][:1000] if error_class else line[:1000]
    for accident, stand_in in _ACCIDENTS:
        line = accident.sub(stand_in, line)
    return " ".join(line.split())[:SIGNATURE_LENGTH]


def of_failure(goal: str, test: str, failure: Failure, files: Sequence[str] = ()) -> Situation:
    own = [frame for frame in failure.frames if not is_test_path(frame.path)]
    called = [name for frame in failure.frames if frame not in own for name in _CALL.findall(frame.source[:500])]
    inside = [frame.function for frame in own[-1:] if frame.function.isidentifier()]
    functions = [name for name in (*inside, *called) if not _HELPERS.fullmatch(name)]
    subjects = [*([mask(test.partition("[")[0][:200])] if test != COMMAND else []), *functions]
    paths = [*(frame.path for frame in reversed(failure.frames)), *files]
    return Situation(
        failure.exception[:100],
        signature_of(failure.message, failure.exception),
        list(dict.fromkeys(subjects))[:4],
        list(dict.fromkeys(filter(None, paths)))[:MOST_FILES],
        words_of(goal),
    )


def of_report(
    goal: str, report: Report, failing: Sequence[str], hidden_tests: Sequence[str], files: Sequence[str] = ()
) -> Situation:
    """From the first failure that a builder may see. With none, the goal and its files are all there is."""
    hidden = hidden_matcher(hidden_tests)
    for name in [*failing, *report.having("failed")] if failing else []:
        case = report.cases.get(name)
        if not case or case.outcome != "failed" or not case.failure or case.failure.exception == NOT_RUN:
            continue
        if is_hidden(name, case, hidden) or any(hidden(frame.path) for frame in case.failure.frames):
            continue
        if name != COMMAND or not hidden_tests or report.concealed:
            return of_failure(goal, name, case.failure, [case.path, *files])
    return Situation(files=list(files)[:MOST_FILES], words=words_of(goal))
