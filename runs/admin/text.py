"""Values as HTML. Whatever a user, a model or a repository wrote stays text, with nothing in it hidden."""

import json
import re
import unicodedata
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince, timeuntil

NOTHING = mark_safe('<span class="muted">&ndash;</span>')
_NOT_PLAIN = re.compile(r"\r(?!\n)|[^\t\n\r -~]")
# Letters and marks that are drawn as nothing: fillers, blanks and variation selectors.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]"
)
_TONES = {
    "good": "succeeded accepted approved approve adopted done answered active sent proven low passed",
    "bad": "failed faked rejected reject refused declined lost high major disabled",
    "warn": "waiting pending proposed tests score review unusable handed_over changes_requested request_changes "
    "unproven medium minor",
    "busy": "running reserved intended launching destroying",
}
_TONE_OF = {state: tone for tone, states in _TONES.items() for state in states.split()}


def _is_unseen(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp", "Zs") or bool(_BLANK.match(character))


def hides_something(text: str) -> bool:
    return any(map(_is_unseen, _NOT_PLAIN.findall(text)))


def _spelled(text: str, shape: str) -> str:
    return _NOT_PLAIN.sub(lambda found: shape.format(ord(found[0])) if _is_unseen(found[0]) else found[0], text)


def visible(text: object) -> SafeString:
    """Escaped, with each invisible or bidirectional character shown by its code."""
    return mark_safe(_spelled(escape(text), '<span class="unseen">U+{:04X}</span>'))


def plain(text: object) -> str:
    """The same where there can be no markup: in a title, an option or a message."""
    return _spelled(str(text), "[U+{:04X}]")


def tone(state: str) -> str:
    return _TONE_OF.get(state, "quiet")


def badge(state: str, label: str = "") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone(state), label or state.replace("_", " ").capitalize())


def money(dollars: Decimal | str | None) -> str:
    if dollars is None:
        return "no price known"
    amount = Decimal(dollars)
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def when(moment: datetime) -> SafeString:
    now = timezone.now()
    if abs(now - moment) < timedelta(minutes=1):
        words = "just now"
    else:
        words = f"{timesince(moment, now, depth=1)} ago" if moment < now else f"in {timeuntil(moment, now, depth=1)}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), stamp(moment), words)


def url_of(model: Model | type[Model], page: str = "change", pk: object = None) -> str:
    """The address of a row's page, or of a model's where no row is given."""
    pk = model.pk if isinstance(model, Model) else pk
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=[] if pk is None else [pk])


def link(url: str, text: object) -> SafeString:
    return format_html('<a href="{}">{}</a>', url, visible(text))


def code(text: object) -> SafeString:
    return format_html("<code>{}</code>", visible(text)) if text else NOTHING


def block(text: str) -> SafeString:
    return format_html("<pre>{}</pre>", visible(text)) if text else NOTHING


def show(value: Any) -> SafeString:
    """Any value, in the way that suits its type."""
    match value:
        case SafeString():
            return value
        case None | "" | []:
            return NOTHING
        case bool():
            return visible("Yes" if value else "No")
        case int() | float():
            return visible(f"{value:,.12g}")
        case Decimal():
            return visible(money(value)) if value else NOTHING
        case datetime():
            return when(value)
        case Model() if admin.site.is_registered(type(value)):
            return link(url_of(value), value)
        case [*items]:
            return format_html_join(", ", "{}", ((show(item),) for item in items))
        case dict():
            return code(value and json.dumps(value, ensure_ascii=False))
    return visible(value)
