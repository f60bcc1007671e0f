"""Adding and changing providers."""

from approvals.errors import Forbidden, Invalid
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.roles import Role, require, visible_projects
from runs.actions.projects import validate
from runs.models import Provider


def save_provider(actor: Actor, provider: Provider) -> Provider:
    """Stores a new or changed provider."""
    require(actor, Role.ADMIN)
    if actor.user and visible_projects(actor.user) is not None:
        raise Forbidden("Providers serve every project, so only an admin of all projects may change them.")
    with writing():
        validate(provider)
        if provider.pk and not Provider.objects.filter(pk=provider.pk, name=provider.name).exists():
            raise Invalid("name: policies refer to a provider by its name, so it cannot change.")
        event = "provider.changed" if provider.pk else "provider.added"
        provider.save()
        record(
            event,
            actor,
            name=provider.name,
            base_url=provider.base_url,
            model=provider.model,
            key_from=provider.api_key_env,
        )
    return provider
