"""Where GitHub posts its events. The signature takes the place of a token."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from approvals.errors import Refusal
from runs.actions.webhook import receive
from runs.api.errors import error_response


@csrf_exempt
@require_POST
def github(request: HttpRequest, project: str) -> JsonResponse:
    try:
        run = receive(project, request.body, request.headers.get("X-Hub-Signature-256", ""))
    except Refusal as refusal:
        return JsonResponse(error_response(refusal).data, status=refusal.status)
    return JsonResponse({"run": run and run.id})
