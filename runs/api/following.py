"""Following a run by long polling. Only so many requests wait at once, so the web server always has threads left."""

import time
from threading import BoundedSemaphore
from typing import Any

from django.conf import settings
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from approvals.ledger.models import Event
from runs.api.events import EventSerializer
from runs.api.pages import Query
from runs.models import Run

POLL_SECONDS = 0.2
PAGE_SIZE = 500
_waiting = BoundedSemaphore(settings.MAX_WAITING_REQUESTS)


class FollowQuery(Query):
    cursor: int = Field(default=0, ge=0, description="The id of the last event seen.")
    wait: float = Field(default=25, ge=0, le=50, description="The most seconds to wait for an event.")


class News(serializers.Serializer[Any]):
    results = EventSerializer(many=True)
    state = serializers.CharField(help_text="The run's state.")
    next = serializers.CharField(allow_null=True)


def follow(request: Request, run: Run) -> Response:
    query = FollowQuery.parse(request.query_params.dict())
    unseen = Event.objects.filter(run=run.pk, id__gt=query.cursor).order_by("id")
    headers = {}
    if run.state in Run.LIVE and not unseen.exists():
        if _waiting.acquire(blocking=False):
            try:
                deadline = time.monotonic() + query.wait
                while time.monotonic() < deadline and not unseen.exists():
                    time.sleep(POLL_SECONDS)
            finally:
                _waiting.release()
        else:
            headers["Retry-After"] = "1"
    # The state is read first: if it says that the run has ended, the event of its end is among these.
    run.refresh_from_db(fields=["state"])
    events = list(unseen[:PAGE_SIZE])
    cursor = events[-1].id if events else query.cursor
    more = run.state in Run.LIVE or len(events) == PAGE_SIZE
    next_url = replace_query_param(request.build_absolute_uri(), "cursor", cursor) if more else None
    return Response(News({"results": events, "state": run.state, "next": next_url}).data, headers=headers)
