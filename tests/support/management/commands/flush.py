"""Lets pytest-django empty the test database, which the ledger's triggers refuse."""

from django.core.management.commands import flush

from approvals.ledger.checkpoints import witness_path
from approvals.ledger.guards import install_guards
from tests.support.ledger import drop_guards


class Command(flush.Command):
    def handle(self, **options):
        drop_guards()
        witness_path().unlink(missing_ok=True)
        # Django would make its permissions anew after every test, and the product uses none.
        super().handle(**options | {"inhibit_post_migrate": True})
        install_guards()
