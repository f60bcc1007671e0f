"""What happens to a request before any page sees it."""

from collections.abc import Callable

from django import db
from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, JsonResponse

Handler = Callable[[HttpRequest], HttpResponseBase]
WORKERS_READY = "autoplatform.workers_ready"  # the key under which `serve` puts this fact in the WSGI environment


def health(handler: Handler) -> Handler:
    """Answers /healthz ahead of the host check and the redirect to TLS, as probes come by address and in plain HTTP."""

    def answer(request: HttpRequest) -> HttpResponseBase:
        if request.path not in ("/healthz", "/healthz/"):
            return handler(request)
        ready = {"database": _database_answers(), "workers": request.META.get(WORKERS_READY, False)}
        return JsonResponse(ready, status=200 if all(ready.values()) else 503, headers={"Cache-Control": "no-store"})

    return answer


def limit_size(handler: Handler) -> Handler:
    """Django's own limit leaves out uploaded files and bodies that are read as a stream."""

    def answer(request: HttpRequest) -> HttpResponseBase:
        length, limit = request.META.get("CONTENT_LENGTH", ""), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if not length or int(length) <= limit:
            return handler(request)
        message = f"The request is larger than {limit // 2**20} MB. Send a shorter goal or a smaller plan."
        return JsonResponse({"error": {"code": "too_large", "message": message}}, status=413)

    return answer


def address_behind_proxy(request: HttpRequest) -> str:
    """The proxy adds the last entry. The others are whatever the client chose to send."""
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip()
    return forwarded or str(request.META["REMOTE_ADDR"])


def _database_answers() -> bool:
    try:
        with db.connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM django_migrations LIMIT 1")
    except db.Error:
        return False
    return True
