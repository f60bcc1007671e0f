"""How a method of a `Pages` class becomes an address, and a button."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from django import forms
from django.db.models import Model

from approvals.ledger.actors import Actor

Method = TypeVar("Method", bound=Callable[..., Any])
Row = TypeVar("Row", bound=Model)
ANY_ROLE: tuple[str, ...] = ()


class ActionForm(forms.Form):
    """What an action asks for. With no fields, it asks only whether to go ahead."""

    def __init__(self, *args: Any, actor: Actor, row: Any = None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.actor, self.row, self.label_suffix = actor, row, ""
        self.prepare()

    def prepare(self) -> None:
        """Set choices and initial values that depend on the actor or the row."""

    def applied_to(self, row: Row) -> Row:
        """The row with the form's values, for an action to check and store."""
        for name, value in self.cleaned_data.items():
            setattr(row, name, value)
        return row


class Text(forms.CharField):
    """Several lines. Browsers end each with CR LF, whatever was typed."""

    widget = forms.Textarea({"rows": 3})

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


@dataclass(frozen=True, kw_only=True)
class Route:
    """Marks a method as a page that changes nothing: `method(request, row)`, or `method(request)`."""

    # Of its button. Empty for none.
    label: str = ""
    # Needed on top of the roles that may read the list. An admin has them all.
    roles: tuple[str, ...] = ANY_ROLE
    on_row: bool = True
    # Whether to offer the button. This is a courtesy: the action itself refuses.
    when: Callable[[Any, Actor], object] = lambda row, actor: True
    tone: str = ""

    do_not_call_in_templates = True

    def __call__(self, method: Method) -> Method:
        method.route = self  # type: ignore[attr-defined]
        return method


@dataclass(frozen=True, kw_only=True)
class Action(Route):
    """Marks a method as what a form does: `method(request, form)`. It returns the row to show next, or a response."""

    roles: tuple[str, ...]
    explain: str = ""
    # The words on the form's button, where the label will not do.
    submit: str = ""
    form: type[ActionForm] = ActionForm
    # Empty where the form is part of the row's own page.
    template: str = "admin/action.html"
