"""Notifications are rows first, written with the change that they tell of, and sent later: at least once."""

from datetime import timedelta

from django.utils import timezone

from approvals.ledger.append import writing
from approvals.models import Channel, Notification
from approvals.notifications.senders import SENDERS, SendError

RETRY_AFTER = [timedelta(seconds=seconds) for seconds in (10, 60, 300, 1800, 7200, 8 * 3600)]
_CLAIM = timedelta(minutes=2)  # after this, a sender that died is taken over
_BATCH = 100


def notify(kind: str, *, project: str = "", run: str = "", title: str, body: str = "") -> None:
    Notification.objects.bulk_create(
        Notification(channel=channel, kind=kind, project=project, run=str(run), title=title[:250], body=body[:4000])
        for channel in Channel.objects.filter(project__in=["", project])
        if channel.wants(kind)
    )


def send_due() -> None:
    """Talks to the network, so call it outside any transaction. Several hosts may call it at once."""
    due = Notification.objects.filter(state=Notification.State.PENDING, due_at__lte=timezone.now())
    failing = set()
    for notification in list(due.select_related("channel").order_by("due_at")[:_BATCH]):
        if notification.channel_id in failing:
            continue  # one dead receiver's timeouts must not hold up the others
        if due.filter(pk=notification.pk).update(due_at=timezone.now() + _CLAIM) and not _send(notification):
            failing.add(notification.channel_id)


def _send(notification: Notification) -> bool:
    error = ""
    try:
        SENDERS[notification.channel.kind](notification)
    except SendError as failure:
        error = str(failure)
    if not error:
        outcome: dict[str, object] = {"state": Notification.State.SENT}
    elif notification.tries < len(RETRY_AFTER):
        outcome = {"due_at": timezone.now() + RETRY_AFTER[notification.tries]}
    else:
        outcome = {"state": Notification.State.FAILED}
    with writing():
        # Its channel may have been removed meanwhile.
        if Notification.objects.filter(pk=notification.pk).update(tries=notification.tries + 1, **outcome):
            notification.attempts.create(error=error)
    return not error
