from django.apps import AppConfig
from django.db.models.signals import post_migrate

from approvals.ledger.guards import install_guards


class LedgerConfig(AppConfig):
    name = "approvals.ledger"

    def ready(self) -> None:
        # After every migration, not in one: SQLite drops a table's triggers whenever the table is altered.
        post_migrate.connect(install_guards, sender=self)
