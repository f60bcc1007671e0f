"""The ways to send a notification. Their errors are logged, so they quote neither secrets nor answers."""

import os
from collections.abc import Callable

from django.utils import timezone

from approvals.ledger.encoding import canonical
from approvals.models import Channel, Notification

_TIMEOUT = 10


class SendError(Exception):
    pass


def _secret(channel: Channel) -> str:
    if secret := os.environ.get(channel.secret_env, "").strip():
        return secret
    raise SendError(f"{channel.secret_env} is not set. Set it where `serve` and `worker` run.")


def _send_by_apprise(notification: Notification) -> None:
    import apprise

    services = apprise.Apprise()
    if not services.add(_secret(notification.channel)):
        raise SendError(f"{notification.channel.secret_env} does not hold a URL that Apprise knows.")
    body = notification.body or notification.title
    if not services.notify(title=notification.title, body=body, body_format=apprise.NotifyFormat.TEXT):
        raise SendError("The service could not be reached, or refused the message.")


def _send_webhook(notification: Notification) -> None:
    """Signed as Standard Webhooks lays down. The id is the same in every try, so a receiver can drop repeats."""
    import httpx2
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

    channel, now = notification.channel, timezone.now()
    data = {name: getattr(notification, name) for name in ("project", "run", "title", "body")}
    payload = canonical({"type": notification.kind, "timestamp": notification.created_at.isoformat(), "data": data})
    message_id = f"msg_{notification.created_at:%Y%m%d%H%M%S}_{notification.pk}"
    try:
        signature = Webhook(_secret(channel)).sign(message_id, now, payload)
    except (ValueError, EmptyWebhookSecretError):
        raise SendError(f"{channel.secret_env} must hold whsec_ and then a secret in base64.") from None
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signature,
    }
    try:
        with httpx2.stream("POST", channel.url, content=payload, headers=headers, timeout=_TIMEOUT) as answer:
            if not answer.is_success:
                raise SendError(f"The receiver answered {answer.status_code}.")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        raise SendError(f"The receiver could not be reached ({type(error).__name__}).") from None


SENDERS: dict[str, Callable[[Notification], None]] = {
    Channel.Kind.APPRISE: _send_by_apprise,
    Channel.Kind.WEBHOOK: _send_webhook,
}
