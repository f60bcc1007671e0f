"""Launching and destroying instances. These only record what is wanted; runs.engine.errands does it."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.utils import timezone
from django.utils.text import slugify
from pydantic import StringConstraints

from approvals.errors import Conflict, Invalid, NotFound
from approvals.ledger.actors import SYSTEM, Actor
from approvals.ledger.append import record, writing
from approvals.roles import Role, require
from approvals.tokens import digest_secret, new_secret
from runs.delivery.deploy.fly import Slug
from runs.models import Delivery, Instance
from runs.specs.schema import Schema
from sandbox.fly.client import App, default_regions, platform_image
from sandbox.services import ServiceError

_STEPS = {Instance.State.LAUNCHING: Delivery.Kind.LAUNCH, Instance.State.DESTROYING: Delivery.Kind.DESTROY}


class Order(Schema):
    user: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[A-Za-z0-9_.@+-]+$", max_length=150)]
    region: Slug | None = None


@dataclass(frozen=True)
class Launched:
    """The key and the password exist here alone: the row and the machine get their hashes."""

    instance: Instance
    api_key: str
    password: str


def launch(actor: Actor, order: Order) -> Launched:
    require(actor, Role.ADMIN)
    app = f"autoplatform-{slugify(order.user).replace('_', '-')[:30]}-{secrets.token_hex(4)}"
    try:
        App(app)
        platform_image()
    except ServiceError as error:
        raise Invalid(f"The launcher is not set up. {error}") from None
    if not (regions := [order.region] if order.region else default_regions()):
        raise Invalid("region: give a Fly region such as ams, or set AUTOPLATFORM_FLY_REGIONS.")
    key, password = new_secret(), secrets.token_urlsafe(18)
    hashes = {"key": digest_secret(key), "password": make_password(password)}
    with writing():
        live = Instance.objects.filter(state__in=Instance.LIVE)
        if twin := live.filter(user__iexact=order.user).first():
            raise Conflict(f"{order.user} has the instance {twin} already. Destroy it first to start afresh.")
        if live.count() >= settings.MAX_INSTANCES:
            raise Conflict(
                f"{settings.MAX_INSTANCES} instances is the cap. Destroy one, or raise AUTOPLATFORM_MAX_INSTANCES."
            )
        instance = Instance(user=order.user, app=app, regions=regions, hashes=hashes, launched_by=actor.name)
        instance.save()
        change(instance, Instance.State.LAUNCHING, actor, due_at=timezone.now())
    return Launched(instance, key, password)


def destroy(actor: Actor, instance_id: int) -> Instance:
    """With its volume, and so with all its data."""
    require(actor, Role.ADMIN)
    with writing():
        instance = Instance.objects.filter(pk=instance_id).first()
        if instance is None:
            raise NotFound(f"There is no instance {instance_id}.")
        if instance.state in (Instance.State.LAUNCHING, Instance.State.RUNNING):
            change(instance, Instance.State.DESTROYING, actor, due_at=timezone.now())
    return instance


def change(instance: Instance, state: Instance.State, actor: Actor = SYSTEM, **fields: Any) -> None:
    """Under the write lock."""
    fields |= {"state": state, "detail": ""} | ({} if state == Instance.State.LAUNCHING else {"hashes": {}})
    Instance.objects.filter(pk=instance.pk).update(**fields)
    instance.refresh_from_db()
    _record_step(instance, state)
    record(f"instance.{state}", actor, instance=instance.pk, app=instance.app, user=instance.user)


def _record_step(instance: Instance, state: Instance.State) -> None:
    """Each state ends the step that was under way, and may begin the next."""
    steps = Delivery.objects.filter(kind__in=_STEPS.values(), target=instance.app)
    given_up = state == Instance.State.DESTROYING
    steps.filter(state=Delivery.State.INTENDED).update(
        state=Delivery.State.FAILED if given_up else Delivery.State.DONE,
        detail=(instance.failure or "It was destroyed first.") if given_up else "",
        finished_at=timezone.now(),
    )
    if state in _STEPS:
        Delivery.objects.create(kind=_STEPS[state], target=instance.app)
