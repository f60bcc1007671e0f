"""The base of the commands that carry a run forward and show its progress."""

import json
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.utils import timezone

from approvals import commands
from approvals.errors import Conflict
from approvals.ledger.actors import Actor
from approvals.ledger.models import Event
from runs.actions.control import cancel
from runs.coding.proof.account import MOST_FRAMES
from runs.engine.foreground import drive
from runs.management.reports import outcome_lines, run_as_json
from runs.models import Attempt, Run
from runs.narration import narrate

EXIT_CODES = {Run.State.SUCCEEDED: 0, Run.State.FAILED: 1, Run.State.CANCELLED: 1}
WAITING, INTERRUPTED = 3, 128 + signal.SIGINT
# Enough to reach the first failure's exception, below its test and frames.
FEEDBACK_LINES, FEEDBACK_WIDTH = MOST_FRAMES + 3, 240


class FollowingCommand(commands.Command):
    as_json = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--json", action="store_true", help="print the result as JSON, and progress on standard error"
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.as_json = options.get("json", False)
        return super().execute(*args, **options)

    def progress(self, line: str) -> None:
        stream = sys.stderr if self.as_json else self.stdout
        stream.write(commands.printable(line) + "\n")
        stream.flush()

    def follow_and_exit(self, run_id: str, actor: Actor, after: int = 0) -> None:
        run = self.follow(run_id, actor, after)
        self.report(run)
        if after_it := Run.objects.filter(follows=run, attended_until__gt=timezone.now()).first():
            self.progress(f"\n{after_it} follows it: {after_it.title}")
            self.progress("\n".join(outcome_lines(self.follow(after_it.id, actor))))
        if code := EXIT_CODES.get(Run.State(run.state), WAITING):
            sys.exit(code)

    def report(self, run: Run) -> None:
        if self.as_json:
            self.stdout.write(json.dumps(run_as_json(run), indent=2))
        else:
            self.say("\n" + "\n".join(outcome_lines(run)))

    def follow(self, run_id: str, actor: Actor, after: int = 0) -> Run:
        """Shows the events after the one with that id. Ctrl-C cancels the run and exits."""
        with _interruptions() as interrupted, self._status() as show:

            def tick() -> None:
                nonlocal after
                if interrupted():
                    with suppress(Conflict):  # it has ended, or is being merged
                        cancel(actor, run_id)
                for event in Event.objects.filter(run=run_id, id__gt=after).order_by("id"):
                    after = event.id
                    self._tell(event)
                show(run_id)

            run = drive(run_id, tick)
            if interrupted() and run.state == Run.State.CANCELLED:
                self.report(run)
                sys.exit(INTERRUPTED)
        return run

    def _tell(self, event: Event) -> None:
        if event.kind == "run.preflight_passed" and not (run := Run.objects.get(pk=event.run)).setup.test_command:
            self.progress(f"Detected the test command: {run.test_command}")
        if line := narrate(event):
            self.progress(line)
        if event.kind == "attempt.finished":
            where = {
                "phase__key": event.data["phase"],
                "number": event.data["attempt"],
                "candidate": event.data["candidate"],
            }
            feedback = Attempt.objects.filter(phase__run=event.run, **where).latest("id").feedback
            for line in [line for line in feedback.splitlines() if line.strip()][:FEEDBACK_LINES]:
                self.progress(f"    {line[:FEEDBACK_WIDTH]}{'...' if line[FEEDBACK_WIDTH:] else ''}")

    @contextmanager
    def _status(self) -> Iterator[Callable[[str], None]]:
        """On a terminal, a spinner with what is being done now."""
        if not sys.stdout.isatty() or self.as_json:
            yield lambda run_id: None
            return
        from rich.console import Console
        from rich.text import Text

        def show(run_id: str) -> None:
            doing = (
                Run.objects.filter(pk=run_id).values_list("activity", "phases__activity").order_by("-phases__activity")
            )
            status.update(Text(commands.printable(" ".join(filter(None, doing.first() or ())) or "Working")))

        original = self.stdout
        with Console().status("Working", spinner="line") as status:
            self.stdout = type(original)(sys.stdout)  # rich prints these lines above the spinner
            try:
                yield show
            finally:
                self.stdout = original


def last_event() -> int:
    return Event.objects.order_by("-id").values_list("id", flat=True).first() or 0


@contextmanager
def _interruptions() -> Iterator[Callable[[], bool]]:
    """Turns Ctrl-C and SIGTERM into a flag, so that neither lands in the middle of a write."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda got, _: received.append(got)) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
