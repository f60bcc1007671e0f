"""The base of `approve` and `reject`."""

from argparse import ArgumentParser
from typing import Any

from approvals.models import ApprovalRequest
from approvals.tokens import terminal_actor
from runs.actions.control import find_run
from runs.actions.decide import decide
from runs.engine.foreground import let_go, reclaim
from runs.management.following import FollowingCommand, last_event
from runs.management.reports import find_request


class DecidingCommand(FollowingCommand):
    decision: str

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="the request's number, or the run that waits for it")
        parser.add_argument("--comment", default="", metavar="TEXT", help="kept with the decision")
        parser.add_argument("--digest", help="refuse unless this is the request's digest, as `show` printed it")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        actor, before = terminal_actor(), last_event()
        request = find_request(actor, options["id"])
        reclaim(request.run)
        try:
            decision = "request_changes" if options.get("changes") else self.decision
            request = decide(actor, request.pk, decision, options["digest"] or request.digest, options["comment"])
            state = ApprovalRequest.State(request.state).label.lower()
            self.progress(f"Request {request.pk}, {request.title}: {state}.")
            if request.run and request.state != ApprovalRequest.State.REJECTED:
                self.follow_and_exit(request.run, actor, before)
            elif request.run:
                self.report(find_run(request.run))
        finally:
            let_go(request.run)
