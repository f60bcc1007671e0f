from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from runs.actions.control import start_everything, stop_everything
from runs.api.base import Endpoint
from runs.models import StopSwitch
from runs.specs.schema import Line, Schema


class Stop(Schema):
    reason: Line = ""


class SwitchState(BaseModel):
    stopped: bool
    by: str | None = None
    reason: str | None = None


class Switch(Endpoint[StopSwitch]):
    project_lookup = None

    @extend_schema(responses=SwitchState)
    @action(detail=False)
    def state(self, request: Request) -> Response:
        """Whether all work is stopped."""
        row = StopSwitch.objects.first()
        state = SwitchState(stopped=True, by=row.actor_name, reason=row.reason) if row else SwitchState(stopped=False)
        return Response(state.model_dump())

    @extend_schema(request=Stop, responses=SwitchState)
    @action(detail=False, methods=["post"])
    def stop(self, request: Request) -> Response:
        """Kill all work now, and start none. Runs keep their place."""
        stop_everything(self.actor, self.body(Stop).reason)
        return self.state(request)

    @extend_schema(request=None, responses=SwitchState)
    @action(detail=False, methods=["post"])
    def start(self, request: Request) -> Response:
        """Let work go on."""
        start_everything(self.actor)
        return self.state(request)
