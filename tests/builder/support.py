"""Runs the builder on a real tree with replies given in advance."""

from runs.coding.builder import Edited, Task, Unusable, propose
from runs.llm.messages import Completion
from sandbox.testing.report import Case, Failure, Frame, Report


def failing(*names, frames=()):
    failure = Failure(exception="AssertionError", frames=[Frame(path=path, line=line) for path, line in frames])
    cases = {name: Case(outcome="failed", path=name.partition("::")[0], failure=failure) for name in names}
    return {"report": Report(runner="pytest", cases=cases, exit_code=1), "targets": names}


class Attempt:
    def __init__(self, tree, /, *replies, **fields):
        self.task = Task(**{"goal": "Fix it.", "base": tree, "tree": tree, **failing()} | fields)
        self.replies, self.calls = replies or ["Nothing."], []
        self.outcome = propose(self.task, self._ask)

    def _ask(self, messages):
        reply = self.replies[min(len(self.calls), len(self.replies) - 1)]
        self.calls.append(messages)
        return reply if isinstance(reply, Completion) else Completion(reply)

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.calls[-1])

    @property
    def answer(self):
        return self.calls[-1][-1]["content"]

    @property
    def files(self):
        assert isinstance(self.outcome, Edited), self.outcome
        return {change.path: change.after for change in self.outcome.patch}

    @property
    def texts(self):
        return {path: content and content.decode() for path, content in self.files.items()}

    @property
    def feedback(self):
        assert isinstance(self.outcome, Unusable), self.outcome
        return self.outcome.feedback
