from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from approvals.errors import Invalid
from approvals.ledger import tree
from approvals.ledger.checkpoints import checkpoint
from approvals.ledger.exports import export_lines
from approvals.ledger.keys import signer
from approvals.ledger.models import Event
from approvals.ledger.stored import verify_database
from approvals.ledger.verification import Broken, Trust
from approvals.roles import Role, require_whole_ledger
from runs.api.access import slow_request
from runs.api.base import Endpoint, download
from runs.api.pages import Query


class SinceQuery(Query):
    since: int = Field(default=0, ge=0, description="The size of an earlier checkpoint, for a consistency proof.")


class LedgerCheckpoint(BaseModel):
    checkpoint: str
    size: int
    root: str
    key: str
    consistency: list[str] = Field(
        description="The RFC 6962 proof that the ledger begins with its first `since` events."
    )


class LedgerVerdict(BaseModel):
    intact: bool
    message: str


class Ledger(Endpoint[Event]):
    read_roles = (Role.AUDITOR,)
    project_lookup = None

    @extend_schema(parameters=SinceQuery.parameters(), responses=LedgerCheckpoint)
    @action(detail=False)
    def checkpoint(self, request: Request) -> Response:
        """A signed checkpoint of the ledger as it stands. Keep it somewhere else."""
        since, signed = SinceQuery.parse(request.query_params.dict()).since, checkpoint()
        if since > signed.size:
            raise Invalid(
                f"since: the ledger has only {signed.size} events. If a checkpoint says more, it was cut short."
            )
        proof = [node.hex() for node in tree.consistency_proof(since, signed.size)] if since else []
        answer = LedgerCheckpoint(
            checkpoint=str(signed), size=signed.size, root=signed.root, key=signed.key, consistency=proof
        )
        return Response(answer.model_dump())

    @extend_schema(responses={(200, "application/jsonl"): str})
    @action(detail=False)
    def export(self, request: Request) -> HttpResponseBase:
        """What `autoplatform audit export` writes. Not for users who are limited to projects."""
        require_whole_ledger(self.actor)
        return download("ledger.jsonl", "application/jsonl", export_lines(self.actor))

    @extend_schema(responses=LedgerVerdict)
    @action(detail=False)
    def verify(self, request: Request) -> Response:
        """Has the server check its own database. Verify an export to rely on nothing of the server's."""
        require_whole_ledger(self.actor)
        try:
            with slow_request():
                walk = verify_database(Trust([signer().key]))
            verdict = LedgerVerdict(intact=True, message=" ".join(walk.findings()))
        except Broken as broken:
            verdict = LedgerVerdict(intact=False, message=str(broken))
        return Response(verdict.model_dump())
