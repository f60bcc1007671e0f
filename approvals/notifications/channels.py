"""Choosing where notifications go."""

from django.core.exceptions import ValidationError

from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.models import Channel
from approvals.roles import Role, require


def save_channel(channel: Channel, actor: Actor) -> Channel:
    require(actor, Role.ADMIN)
    if not isinstance(channel.topics, list) or not all(isinstance(topic, str) for topic in channel.topics):
        raise Invalid('Give the topics as a list, such as ["approval", "run.failed"].')
    with writing():
        try:
            channel.full_clean()
        except ValidationError as error:
            field, messages = next(iter(error.message_dict.items()))
            raise Invalid(f"{field}: {messages[0]}") from None
        channel.save()
        record("channel.saved", actor, project=channel.project, channel=channel.name, sender=channel.kind)
    return channel


def remove_channel(channel: Channel, actor: Actor) -> None:
    require(actor, Role.ADMIN)
    with writing():
        record("channel.removed", actor, project=channel.project, channel=channel.name)
        channel.delete()
