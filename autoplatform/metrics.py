"""Prometheus metrics. They are read from the rows, so they cover every host and outlast a restart."""

from collections.abc import Iterator
from datetime import datetime

from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from django_q.models import OrmQ
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from approvals.models import ApprovalRequest
from approvals.roles import Role, role_of, visible_projects
from approvals.tokens import authenticate
from runs.models import Run, StopSwitch, WorkerHost
from runs.state.leases import LEASED, claimable


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = authenticate(token.strip()) if scheme.lower() == "bearer" else None
    if user is None:
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("Send an auditor's API token as a bearer token.\n", "text/plain", 401, headers=challenge)
    if role_of(user) not in (Role.ADMIN, Role.AUDITOR) or visible_projects(user) is not None:
        return HttpResponse("Metrics are for auditors and admins who see every project.\n", "text/plain", 403)
    registry = CollectorRegistry()
    registry.register(Rows())
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_PLAIN_0_0_4)


class Rows(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _runs()
        yield from _work()
        pending = ApprovalRequest.objects.filter(state="pending").aggregate(count=Count("pk"), oldest=Min("created_at"))
        yield _gauge("approvals_pending", "Requests that wait for a person.", pending["count"])
        yield _gauge("approval_wait_seconds", "Age of the oldest pending request.", _age(pending["oldest"]))


def _runs() -> Iterator[Metric]:
    sums = Run.objects.values_list("state").annotate(Count("pk"), Sum("tokens"), Sum("cost")).order_by()
    counts = {state: count for state, count, _, _ in sums}
    by_state = GaugeMetricFamily("autoplatform_runs", "Runs in each state.", labels=["state"])
    for state in Run.State.values:
        by_state.add_metric([state], counts.get(state, 0))
    yield by_state
    yield CounterMetricFamily("autoplatform_tokens", "Tokens spent.", sum(row[2] for row in sums))
    yield CounterMetricFamily("autoplatform_cost_dollars", "Money spent.", float(sum(row[3] for row in sums)))


def _work() -> Iterator[Metric]:
    held = sum(model._default_manager.filter(lease_until__gt=timezone.now()).count() for model in LEASED)
    waited = max(_age(claimable(model).aggregate(oldest=Min("due_at"))["oldest"]) for model in LEASED)
    yield _gauge("hosts", "Hosts whose workers are running.", WorkerHost.alive().count())
    yield _gauge("leases", "Runs and phases that a worker holds.", held)
    yield _gauge("queue_messages", "Messages that no worker has taken.", OrmQ.objects.count())
    yield _gauge("queue_wait_seconds", "How long the oldest ready work has waited for a worker.", waited)
    yield _gauge("stopped", "1 while the switch that stops everything is on.", StopSwitch.objects.exists())


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"autoplatform_{name}", meaning, value)


def _age(since: datetime | None) -> float:
    return (timezone.now() - since).total_seconds() if since else 0
