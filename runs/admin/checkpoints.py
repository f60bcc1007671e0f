"""The ledger's signed checkpoints."""

from django.contrib import admin

from approvals.ledger.models import Checkpoint
from approvals.roles import Role
from runs.admin.base import Menu, Pages
from runs.admin.text import block


@admin.register(Checkpoint)
class Checkpoints(Pages[Checkpoint]):
    read_roles = (Role.AUDITOR,)
    project_lookup = None
    menu = Menu("Audit", "verified")
    empty = "The ledger is signed as it grows. Keep a checkpoint elsewhere, and any later rewriting can be found."
    list_display = ("covers", "root_hash", "at")
    fields = ("covers", "at", "root_hash", "key", "to_keep")
    csv_fields = ("size", "root", "key", "signature", "at")

    def covers(self, row: Checkpoint) -> str:
        return f"Events 1 to {row.size:,}"

    name_of = covers

    def root_hash(self, checkpoint: Checkpoint) -> str:
        return block(checkpoint.root)

    @admin.display(description="For audit verify --checkpoint")
    def to_keep(self, checkpoint: Checkpoint) -> str:
        return block(checkpoint.trailer())
