"""The admin's ways of showing values, as filters."""

from django import template

from runs.admin import text
from runs.admin.policies import compared
from runs.models import StopSwitch

register = template.Library()

for name in ("badge", "code", "duration", "money", "plain", "show", "stamp", "tone", "url_of", "visible", "when"):
    register.filter(name, getattr(text, name))
register.filter("compared", compared)


@register.simple_tag
def stop_switch() -> StopSwitch | None:
    return StopSwitch.objects.first()
