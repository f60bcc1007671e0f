"""One attempt of the built-in builder: a prompt, a few look-ups, and a reply turned into a patch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from runs.coding.context.choose import appetite, choose, overview
from runs.coding.context.clues import Suspects, gather
from runs.coding.context.excerpts import Excerpt, characters, clipped
from runs.coding.context.files import Files
from runs.coding.context.history import changed_lines, undone_diff
from runs.coding.context.lookup import Lookup
from runs.coding.context.tracing import suspects, trace_plan
from runs.coding.context.trail import Trail
from runs.coding.edits.claims import claimed_paths
from runs.coding.edits.draft import Draft
from runs.coding.edits.forms import EditError, Reply
from runs.coding.edits.parse import parse
from runs.coding.prompts.render import render
from runs.coding.proof.layout import is_test_path
from runs.coding.secrets import mask
from runs.llm.messages import Completion, Message
from sandbox.git.tree import Change, Tree
from sandbox.testing.report import Report
from sandbox.testing.tester import Tester

LOOKUP_TURNS = 4
_REQUESTS_A_TURN, _LONGEST_ANSWER = 8, 24_000
# The first prompt leaves the rest of the window to look-ups.
_FIRST_SHARE = 0.8


@dataclass(frozen=True)
class Task:
    goal: str
    base: Tree
    # Where this attempt starts: the base, or the last attempt that was kept. The report is of its tests.
    tree: Tree
    report: Report
    failures: str = ""
    targets: Sequence[str] = ()
    # The last attempt, if it was not kept.
    discarded: Tree | None = None
    # One for each earlier attempt, oldest first.
    feedback: Sequence[str] = ()
    notes: Sequence[str] = ()
    # Lines about code that may be reused, each by a text that shows it to be in the prompt already.
    reusable: Mapping[str, str] = field(default_factory=dict)
    needs_tests: bool = False
    allowed_paths: Sequence[str] = ()
    hidden_tests: Sequence[str] = ()
    form: Literal["search", "whole"] = "search"
    # The tokens that a prompt may take.
    window: int = 32_000
    # Which of several candidates this is.
    approach: int = 0
    site_packages: Sequence[Path] = ()
    # Filled in by `traced`.
    suspects: Suspects = field(default_factory=dict)


@dataclass(frozen=True)
class Edited:
    # Against the task's base. Its paths are as the model gave them, and may be unsafe.
    patch: list[Change]
    claimed: list[str]
    summary: str


@dataclass(frozen=True)
class HandedOver:
    reason: str


@dataclass(frozen=True)
class Unusable:
    feedback: str


def propose(task: Task, ask: Callable[[list[Message]], Completion]) -> Edited | HandedOver | Unusable:
    """Calls `ask` once, and once more for each turn of look-ups. The same task and replies give the same prompts."""
    files = Files(task.tree, task.hidden_tests)
    lookup, system = Lookup(files, task.site_packages), render("builder", form=task.form)
    prompt, excerpts = _prompt("task", task, files, int(characters(task.window) * _FIRST_SHARE) - len(system))
    for excerpt in excerpts:
        lookup.note(excerpt)
    messages = [Message(role="system", content=system), Message(role="user", content=prompt)]
    asked: set[str] = set()
    for turns_left in range(LOOKUP_TURNS, -1, -1):
        completion = ask(list(messages))
        if completion.cut_off:
            return Unusable("The reply was cut off at the output limit, so none of it was used. Send less at once.")
        try:
            reply = parse(completion.text, lambda path: path in task.tree or path in task.base)
            if outcome := _outcome(task, reply, lookup):
                return outcome
        except EditError as error:
            return Unusable(mask(f"No edit was applied. {error}"))
        requests = "\n".join([*(f"READ: {r[:500]}" for r in reply.reads), *(f"FIND: {f[:500]}" for f in reply.finds)])
        room = characters(task.window) - sum(len(message["content"]) for message in messages) - len(requests)
        if not turns_left or requests in asked or room < 500:
            break
        asked.add(requests)
        answer = _answer(reply, lookup, room, is_last=turns_left == 1)
        messages += [Message(role="assistant", content=mask(requests)), Message(role="user", content=answer)]
    return Unusable(mask(f"The replies only asked to see more, and made no edit:\n{clipped(requests, 500)}"))


def traced(task: Task, tester: Tester) -> Task:
    """The task with what its failing tests call. That costs a short test run, so only where not all code fits."""
    files = Files(task.tree, task.hidden_tests)
    trail = _plain_trail(task, files)
    if trail.code_size <= appetite(trail, len(task.feedback)):
        return task
    plan = trace_plan(files, trail.clues, task.report)
    return replace(task, suspects=suspects(tester.run(task.tree, plan, quiet=True))) if plan else task


def brief(task: Task) -> str:
    """The task file for an outside agent, which reads the code for itself."""
    return _prompt("agent", task, Files(task.tree, task.hidden_tests), 0)[0]


def code_tokens(task: Task) -> int:
    """About how much code the first prompt shows, without the cost of choosing it."""
    trail = _plain_trail(task, Files(task.tree, task.hidden_tests))
    return min(min(trail.code_size, appetite(trail, 0)) // characters(1), task.window)


def _plain_trail(task: Task, files: Files) -> Trail:
    return Trail(files, gather(files, task.goal, task.report, task.targets, "", {}))


def _outcome(task: Task, reply: Reply, lookup: Lookup) -> Edited | HandedOver | None:
    """None where the reply only asks to see more."""
    if reply.handover:
        return HandedOver(mask(reply.handover[:2000]))
    intent = "\n".join([task.goal, *reply.prose])
    draft = Draft(task.base, task.tree, task.discarded, lookup.files.is_hidden, lookup.shown, intent)
    if patch := draft.patch(reply.edits):
        claimed = claimed_paths(reply.prose, task.tree.__contains__, [change.path for change in patch])
        said = (line.strip() for line in reply.prose if line.strip("`*#: ") not in draft.files and " " in line.strip())
        return Edited(patch, claimed, mask(" ".join(said)[:4000])[:500])
    if reply.reads or reply.finds:
        return None
    if draft.files:
        raise EditError("The edits leave every file as it was at the start.")
    form = "all of its new text in a code fence" if task.form == "whole" else "a SEARCH and REPLACE block"
    raise EditError(f"The reply changes no file. Give a file's path on one line, then {form}.")


def _answer(reply: Reply, lookup: Lookup, room: int, is_last: bool) -> str:
    requests = [*((lookup.read, path) for path in reply.reads), *((lookup.find, text) for text in reply.finds)]
    requests = requests[:_REQUESTS_A_TURN]
    each = min(_LONGEST_ANSWER, (room - 100) // len(requests) - 200)
    answers = [look(request, each) for look, request in requests]
    return "\n\n".join([*answers, *["That was the last look-up. Send your edits now."] * is_last])


def _prompt(template: str, task: Task, files: Files, room: int) -> tuple[str, list[Excerpt]]:
    """The goal is never shortened. The other texts each get a share of the window, and code gets what is left."""
    share = characters(task.window) // 8
    changed = changed_lines(task.base, files)
    failures = clipped(mask(task.failures), share)
    values = {
        "goal": mask(task.goal),
        "notes": [clipped(mask(note), share // len(task.notes)) for note in task.notes],
        "allowed_paths": task.allowed_paths,
        "needs_tests": task.needs_tests,
        "changed": list(changed)[:20],
        "failures": failures,
        "undone": clipped(undone_diff(files, task.discarded), min(share, 3000)),
        "feedback": _feedback(task, share),
        "approach": task.approach,
        "only_source": "",
        "form": task.form if template == "task" else "",
    }
    bare = render(template, overview=[], excerpts=[], reusable=list(task.reusable.values()), **values)
    if room <= len(bare):
        return bare, []
    remarks = "\n".join([*task.feedback[-1:], *task.allowed_paths, "" if task.report.cases else failures])
    clues = gather(files, task.goal, task.report, task.targets, remarks, changed)
    trail = Trail(files, replace(clues, suspects=task.suspects))
    paths = overview(files) if task.needs_tests or not trail.code_size else []
    paths = paths if len(", ".join(paths)) < (room - len(bare)) // 3 else []
    room = min(room - len(bare) - len(", ".join(paths)), appetite(trail, len(task.feedback)))
    excerpts = choose(trail, room, whole_files=task.form == "whole")
    shown = "\n".join(map(str, excerpts)) if task.reusable else ""
    unseen = [line for head, line in task.reusable.items() if head not in shown]
    sources = [excerpt.path for excerpt in excerpts if not is_test_path(excerpt.path)]
    # Small models copy an example's name, so there is one only where there is no choice of file.
    values["only_source"] = sources[0] if len(sources) == 1 and not task.needs_tests else ""
    return render(template, overview=paths, excerpts=excerpts, reusable=unseen, **values), excerpts


def _feedback(task: Task, share: int) -> list[tuple[int, str]]:
    """The last in full and the two before it in brief, without repeating the failures that are shown anyway."""
    recent = list(enumerate(task.feedback, 1))[-3:]
    texts = [(n, text.replace(task.failures, "(see Failing now)") if task.failures else text) for n, text in recent]
    return [
        (n, clipped(mask(text), share if n == len(task.feedback) else min(share // 4, 300)))
        for n, text in texts
        if text
    ]
