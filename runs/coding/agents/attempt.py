"""One attempt of an outside agent: it works on a copy, and whatever it changed becomes the proposal."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from runs.coding.agents.agent import Agent, handover_file, last_words
from runs.coding.agents.changes import Uncollectable, collect, differs, read_plain, snapshot
from runs.coding.agents.preset import Setting
from runs.coding.builder import Edited, HandedOver, Task, Unusable
from runs.coding.proof.layout import hidden_files
from runs.coding.secrets import mask
from runs.llm.gateway.server import Gateway
from sandbox.backends.protocol import Cancelled, Job, Result, SandboxError
from sandbox.git.tree import Change, Tree
from sandbox.testing.detect import import_roots
from sandbox.testing.tester import Tester
from sandbox.workspace import add_links, lease_workspace, scratch_of

# The shell's codes for a program that is missing or cannot be run.
_NOT_STARTED = (126, 127)
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Finished:
    proposal: Edited | HandedOver | Unusable
    # None where the gateway's closing ended it.
    result: Result | None


def run_agent(agent: Agent, task: Task, setting: Setting, tester: Tester, gateway: Gateway, seconds: float) -> Finished:
    """The agent gets the sandbox, environment and limits of `tester`. Work that a limit cut short is judged too."""
    hidden = hidden_files(task.tree, task.hidden_tests)
    visible = task.tree.with_entries(dict.fromkeys(hidden)) if hidden else task.tree
    # A pool of their own, so that no test ever runs where an agent has been.
    with lease_workspace(tester.workspaces.with_name(f"{tester.workspaces.name}-agents"), visible) as folder:
        add_links(folder, tester.suite.environment.links)
        before, scratch = snapshot(folder), scratch_of(folder)
        job = agent.job(_surroundings(tester, folder, visible, gateway.port), scratch, setting)
        result = _finish(tester, job, seconds, lambda: gateway.relay.stopped is not None)
        if reason := read_plain(handover_file(scratch), _LONGEST_REASON).decode(errors="replace").strip():
            return Finished(HandedOver(mask(reason)), result)
        try:
            changes = collect(folder, before, visible)
        except Uncollectable as error:
            return Finished(Unusable(str(error)), result)
    ending = _ending(result, seconds)
    if changes:
        summary = f"{agent.name} {ending}. {mask(gateway.relay.last_reply[:4000])}"[:500].strip()
        return Finished(Edited(_against_base(task, changes), [], summary), result)
    if result and result.exit_code in _NOT_STARTED and not gateway.relay.last_reply:
        raise SandboxError(f"The agent could not be started ({last_words(result)}): install it, or mend its command.")
    said = [f"Its last words: {last_words(result)}"] if result and result.exit_code and result.output.strip() else []
    feedback = [f"The agent {ending} and changed no file.", *gateway.refusals[:3], *said]
    return Finished(Unusable(" ".join(feedback)), result)


def _surroundings(tester: Tester, folder: Path, tree: Tree, port: int) -> Job:
    suite, environment = tester.suite, tester.suite.environment
    variables = {**environment.variables, **suite.variables}
    roots = [str(folder / root) for root in (*environment.import_roots, *import_roots(tree, environment.modules))]
    if import_path := os.pathsep.join(filter(None, [*roots, variables.get("PYTHONPATH")])):
        variables["PYTHONPATH"] = import_path
    return Job([], folder, variables, environment.readable, [folder], gateway_port=port, limits=suite.limits)


def _finish(tester: Tester, job: Job, seconds: float, is_closed: Callable[[], bool]) -> Result | None:
    process = tester.backend.start(job)
    try:
        return process.finish(seconds, b"", lambda: tester.cancelled() or is_closed(), tester.on_output)
    except Cancelled:
        if tester.cancelled():
            raise
        return None


def _ending(result: Result | None, seconds: float) -> str:
    if result is None:
        return "was stopped when its gateway closed"
    if result.exceeded:
        return "was stopped at its " + (
            f"time limit of {seconds:g} s" if result.exceeded == "time" else f"{result.exceeded} limit"
        )
    return f"ended with exit code {result.exit_code}"


def _against_base(task: Task, changes: list[Change]) -> list[Change]:
    """Without making a tree of them: their paths have not been checked yet."""
    patch = {change.path: change for change in task.tree.changes_since(task.base)}
    patch |= {change.path: replace(change, before=task.base.read(change.path)) for change in changes}
    return [change for _, change in sorted(patch.items()) if differs(change, task.base)]
