"""Adding and changing providers."""

from approvals.errors import Invalid
from approvals.ledger.actors import Actor
from approvals.ledger.append import record, writing
from approvals.roles import Role, require
from runs.actions.projects import validate
from runs.models import Provider


def save_provider(actor: Actor, provider: Provider) -> Provider:
    """Stores a new or changed provider."""
    require(actor, Role.ADMIN)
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
