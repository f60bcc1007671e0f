"""Lets pytest-django empty the test database, which the ledger's triggers refuse. Django's flush puts them back."""

from django.core.management.commands import flush

from approvals.ledger.checkpoints import witness_path
from tests.support.ledger import drop_guards


class Command(flush.Command):
    def handle(self, **options):
        drop_guards()
        witness_path().unlink(missing_ok=True)
        super().handle(**options)
