from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from pydantic import ValidationError

from approvals import commands
from approvals.errors import NotFound
from approvals.ledger.actors import Actor
from approvals.ledger.keys import signer
from approvals.ledger.models import Event
from approvals.ledger.trust import add_key_option, trusted_keys
from approvals.ledger.verification import Broken
from approvals.roles import may
from approvals.tokens import terminal_actor
from runs.evidence.bundle import Bundle, verify_bundle
from runs.evidence.commits import find_runs
from runs.evidence.gathering import export_bundle
from runs.models import Run


class Command(commands.Command):
    help = "Find the run behind a commit; export or verify its evidence bundle."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        about = "a run's id, a commit's id, or a revision of the repository in the current folder"
        actions.add_parser("find", help="show the run that made a commit").add_argument("run", help=about)
        export = actions.add_parser("export", help="write a run's evidence bundle")
        export.add_argument("run", help=about)
        export.add_argument("file", type=Path)
        verify = actions.add_parser("verify", help="check a bundle with a public key alone; exit 1 says what is wrong")
        verify.add_argument("file", type=Path)
        add_key_option(verify)

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "verify":
            self.verify(options["file"], trusted_keys(options["key"]))
            return
        actor = terminal_actor()
        run = self.find(actor, options["run"])
        if action == "export":
            commands.save(options["file"], [export_bundle(actor, run).dump()])
            self.stderr.write(
                commands.printable(f"Wrote {options['file']}. It verifies with --key {signer().key}"), str
            )
            return
        decided = Event.objects.filter(run=run.id, kind="approval.decided").order_by("id")
        self.say(f"{run} in {run.project}: {run.state}, submitted by {run.submitter_name}.")
        self.say(f"Goal: {run.title}\nResult: {run.commit or 'none'}")
        self.say_decisions([event.data | {"by": event.actor} for event in decided])

    def find(self, actor: Actor, name: str) -> Run:
        for run in find_runs(name, Path.cwd()):
            if may(actor, project=run.project.name):
                return run
        raise NotFound(f"No run that you can see has the id {name}, or made that commit.")

    def verify(self, path: Path, keys: set[str]) -> None:
        try:
            with commands.reading(path) as file:
                bundle = Bundle.model_validate_json(file.read().decode("utf-8-sig"))
            facts = verify_bundle(bundle, keys)["predicate"]
        except (ValidationError, UnicodeDecodeError):
            raise commands.Error(commands.printable(f"{path} is not an evidence bundle, or was cut short.")) from None
        except Broken as broken:
            raise commands.Error(commands.printable(broken)) from None
        self.say(f"The bundle is intact: {len(bundle.events)} events and {len(bundle.artifacts)} texts.")
        self.say(
            f"Run {facts['run']} in {facts['project']}: {facts['state']}, submitted by {facts['submitter']['name']}."
        )
        self.say(f"Result: {facts['commit'] or 'none'}")
        self.say_decisions(facts["decisions"])

    def say_decisions(self, decisions: list[dict[str, Any]]) -> None:
        for each in decisions:
            own = " (their own request)" if each["self_approved"] else ""
            self.say(f"Decision on the {each['subject']}: {each['decision']}, by {each['by']}{own}.")
        if not decisions:
            self.say("No person has decided on it.")
