from typing import Any

from django.urls import path, re_path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from runs.api import (
    approvals,
    attempts,
    calls,
    capabilities,
    channels,
    deliveries,
    events,
    instances,
    ledger,
    patterns,
    phases,
    projects,
    providers,
    runs,
    switch,
    tokens,
    trajectories,
    users,
    webhook,
)
from runs.api.base import Endpoint
from runs.api.errors import no_such_path

RESOURCES: dict[str, type[Endpoint[Any]]] = {
    "runs": runs.Runs,
    "phases": phases.Phases,
    "attempts": attempts.Attempts,
    "calls": calls.Calls,
    "approvals": approvals.Approvals,
    "projects": projects.Projects,
    "policies": projects.Policies,
    "providers": providers.Providers,
    "deliveries": deliveries.Deliveries,
    "patterns": patterns.Patterns,
    "capabilities": capabilities.Capabilities,
    "trajectories": trajectories.Trajectories,
    "instances": instances.Instances,
    "events": events.Events,
    "ledger": ledger.Ledger,
    "switch": switch.Switch,
    "users": users.Users,
    "tokens": tokens.Tokens,
    "channels": channels.Channels,
    "notifications": channels.Notifications,
}

router = SimpleRouter()
for prefix, resource in RESOURCES.items():
    router.register(prefix, resource, basename=prefix)

app_name = "api"
urlpatterns = [
    *router.urls,
    path("me/", users.Me.as_view({"get": "retrieve"})),
    re_path(r"^webhooks/github/([\w.-]+)/$", webhook.github),
    path("schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("docs/", SpectacularSwaggerSplitView.as_view(url_name="api:schema"), name="docs"),
    path("", RedirectView.as_view(pattern_name="api:docs")),
    re_path("", no_such_path),
]
