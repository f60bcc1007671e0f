from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from approvals import commands
from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.exports import export_lines, verify_export
from approvals.ledger.keys import signer
from approvals.ledger.stored import verify_database
from approvals.ledger.trust import add_key_option, trusted_checkpoints, trusted_keys
from approvals.ledger.verification import Broken, Trust
from approvals.roles import require_whole_ledger
from approvals.tokens import terminal_actor


class Command(commands.Command):
    help = "Export or verify the ledger."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        export = actions.add_parser("export", help="write the ledger as JSON Lines, with a signed checkpoint")
        export.add_argument("file", type=Path)
        verify = actions.add_parser("verify", help="check the database, or an export; exit 1 names the first bad event")
        verify.add_argument("file", type=Path, nargs="?")
        add_key_option(verify)
        verify.add_argument(
            "--checkpoint",
            action="append",
            default=[],
            help="an earlier checkpoint that the history must agree with, or a file of them; may be repeated",
        )
        actions.add_parser("key", help="print this host's public key")
        actions.add_parser("checkpoint", help="sign the ledger as it stands, and print the checkpoint")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            match action:
                case "export":
                    self.export(options["file"])
                case "verify":
                    self.verify(options["file"], options["key"], options["checkpoint"])
                case "key":
                    self.say(signer().key)
                case "checkpoint":
                    self.say(checkpoint())
        except Broken as broken:
            raise commands.Error(
                commands.printable(" ".join([str(broken), *getattr(broken, "__notes__", ())]))
            ) from None

    def export(self, path: Path) -> None:
        actor = terminal_actor()
        require_whole_ledger(actor)
        commands.save(path, export_lines(actor))
        self.stderr.write(commands.printable(f"Wrote {path}. It verifies with --key {signer().key}"), str)

    def verify(self, path: Path | None, keys: list[str], checkpoints: list[str]) -> None:
        trust = Trust(trusted_keys(keys), trusted_checkpoints(checkpoints))
        if path:
            with commands.reading(path) as file:
                walk = verify_export(file, trust)
        else:
            walk = verify_database(trust)
        # A home's own ledger may not be signed yet. Another's that bears no signature has been stripped of them.
        if keys and walk.newest.keys().isdisjoint(trust.keys) and (walk.newest or signer().key not in trust.keys):
            signers = ", ".join(walk.strangers()) or "nobody"
            raise Broken(f"No event is signed by that key. The history is signed by {signers}.")
        self.say("\n".join(walk.findings()))
