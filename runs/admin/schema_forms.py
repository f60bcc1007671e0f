"""Form fields made from a schema, so that a new key of the policy needs no work here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from django import forms
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from runs.admin.routes import ActionForm, Text
from runs.specs.schema import Schema

Values = TypeVar("Values", bound=Schema)
ON = "on"
_WORDS = {"mb": "(MiB)", "url": "URL", "api": "API", "github": "GitHub", "env": "variables"}


class Lines(Text):
    """A list, with one item on each line."""

    hint = "One on each line."

    def written(self, items: Any) -> str:
        return "\n".join(map(str, items))

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).split("\n") if line.strip()]


class Pairs(Lines):
    hint = "One NAME=value on each line."

    def written(self, items: Any) -> str:
        return super().written(f"{name}={value}" for name, value in items.items())

    def clean(self, value: Any) -> Any:
        pairs = {}
        for name, equals, setting in (line.partition("=") for line in super().clean(value)):
            if not equals or name.strip() in pairs:
                raise forms.ValidationError("Write NAME=value on each line, and each name once.")
            pairs[name.strip()] = setting.strip()
        return pairs


@dataclass
class Entry:
    """One key of a schema. A section that can be switched on has the entries of each of its variants."""

    key: str
    input: forms.BoundField
    stored: Any
    # Whether an empty box means "", rather than the default.
    keeps_empty: bool = False
    variants: dict[str, list["Entry"]] = field(default_factory=dict)
    # The key that tells several variants apart.
    tag: str = ""


def _alternatives(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for each in get_args(annotation):
            yield from _alternatives(each)
    else:
        yield annotation


def _tag(schema: type[Schema]) -> tuple[str, str]:
    """The key that has only one possible value, and that value."""
    for key, info in schema.model_fields.items():
        if get_origin(info.annotation) is Literal and len(values := get_args(info.annotation)) == 1:
            return key, values[0]
    return "", ON


def _label(key: str) -> str:
    words = " ".join(_WORDS.get(word, word) for word in key.split("_"))
    return words[0].upper() + words[1:]


def _input(kind: Any, value: Any, choices: Sequence[str] | None) -> tuple[forms.Field, Any]:
    """The field for a type, and the value as that field holds it."""
    origin = get_origin(kind)
    if origin is Literal:
        return forms.ChoiceField(choices=[(each, each) for each in get_args(kind)]), value
    if choices is not None and origin is list:
        options = [(each, each) for each in dict.fromkeys([*value, *choices])]
        return forms.MultipleChoiceField(choices=options, widget=forms.CheckboxSelectMultiple), value
    if choices is not None:
        return forms.ChoiceField(choices=[("", "Not set"), *((each, each) for each in choices)]), value
    if origin in (list, tuple, dict):
        lines = Pairs() if origin is dict else Lines()
        return lines, lines.written(value or {})
    if kind is bool:
        return forms.BooleanField(), value
    if kind in (int, float, Decimal):
        number = forms.CharField(widget=forms.NumberInput({"step": 1 if kind is int else "any"}))
        return number, None if value is None else str(value).removesuffix(".0")
    return Text() if "\n" in (value or "") else forms.CharField(), value


class SchemaForm(ActionForm):
    def choices_for(self, name: str) -> Sequence[str] | None:
        """What to offer for a key whose values the schema cannot know."""
        return None

    def add_schema(self, schema: type[Schema], stored: Mapping[str, Any], prefix: str = "") -> list[Entry]:
        keys = ((key, info) for key, info in schema.model_fields.items() if key != _tag(schema)[0])
        return [self._add(key, prefix + key, info, stored) for key, info in keys]

    def _add(self, key: str, name: str, info: FieldInfo, stored: Mapping[str, Any]) -> Entry:
        kinds = list(_alternatives(info.annotation))
        value = stored.get(key, None if info.is_required() else info.get_default(call_default_factory=True))
        nested = {_tag(kind): kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Schema)}
        variants, tag = {}, ""
        for (tag, variant), schema in nested.items():
            values = value if value and value.get(tag, ON) == variant else {}
            variants[variant] = self.add_schema(schema, values, f"{name}.{variant}." if tag else f"{name}.")
        if variants:
            choices = [*([("", "Off")] if NoneType in kinds else []), *((each, _label(each)) for each in variants)]
            made: forms.Field = forms.ChoiceField(choices=choices)
            self.initial[name] = "" if value is None else dict(value).get(tag, ON)
        else:
            made, self.initial[name] = _input(kinds[0], value, self.choices_for(name))
        made.required, made.label = False, _label(key)
        made.help_text = f"{info.description or ''} {getattr(made, 'hint', '')}".strip()
        self.fields[name] = made
        return Entry(key, self[name], value, kinds == [str] and not info.is_required(), variants, tag)

    def read_schema(self, schema: type[Values], entries: Sequence[Entry]) -> Values | None:
        """None where something is wrong, which is then marked on its field."""
        try:
            return schema.model_validate(self._values(entries))
        except ValidationError as error:
            for problem in error.errors():
                place = [str(step) for step in problem["loc"]]
                names = (".".join(place[:length]) for length in range(len(place), 0, -1))
                message = problem["msg"].removeprefix("Value error, ")
                self.add_error(next((name for name in names if name in self.fields), None), f"{message}.")
            return None

    def _values(self, entries: Sequence[Entry]) -> dict[str, Any]:
        values = {}
        for entry in entries:
            value = self.cleaned_data.get(entry.input.name, "")
            if entry.variants and value:
                value = self._values(entry.variants[value]) | ({entry.tag: value} if entry.tag else {})
            elif not entry.variants and entry.stored is not None and entry.input.name not in self.changed_data:
                value = entry.stored  # exactly, whatever the box made of it
            if value != "" or entry.keeps_empty:
                values[entry.key] = value
        return values
