"""The forms that start a run and carry one on."""

import json
import re
from typing import Any

from django import forms

from approvals.errors import Invalid
from runs.actions.control import Resumption
from runs.admin.base import project_choices
from runs.admin.routes import ActionForm, Text
from runs.admin.schema_forms import Lines
from runs.models import Project
from runs.specs.plans import SUFFIXES, Plan, read_plan

# A pasted plan has no file name to tell its format by.
_FORMATS = {"toml": r"(?m)^(\[\[phases\]\]|(goal|phases) *=)", "json": r'\A\s*[\[{]\s*["{]', "yaml": ""}
EXAMPLE = """phases:
  - key: parser
    goal: Read the new format.
  - key: command
    goal: Add the import command.
    depends_on: [parser]"""


class GoalForm(ActionForm):
    project = forms.ChoiceField()
    goal = Text(help_text="What should be true afterwards. A complex goal goes to the planner first.")

    def prepare(self) -> None:
        self.projects = project_choices(self.actor.user)
        self.fields["project"].choices = self.projects  # type: ignore[attr-defined]

    def chosen_project(self) -> Project:
        return Project.objects.get(name=self.cleaned_data["project"])

    def chosen_plan(self) -> Plan:
        return Plan.parse({"goal": self.cleaned_data["goal"]})


class RunForm(GoalForm):
    plan = Text(
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 7, "placeholder": EXAMPLE, "spellcheck": "false"}),
        help_text="Phases of your own, as YAML, TOML or JSON.",
    )
    plan_file = forms.FileField(
        label="Or a plan file", required=False, widget=forms.FileInput({"accept": ",".join(SUFFIXES)})
    )
    target_tests = Lines(
        required=False, help_text="Tests that must go from failing to passing, one on each line. Empty: all that fail."
    )
    force = forms.BooleanField(label="Start even if another run has the same goal", required=False)

    def prepare(self) -> None:
        super().prepare()
        self.fields["goal"].required = False

    def chosen_plan(self) -> Plan:
        given = self.cleaned_data
        pasted, file = given["plan"].strip() and given["plan"], given["plan_file"]
        if pasted and file:
            raise Invalid("Give the plan once: paste it or choose a file.")
        values: dict[str, Any] = {}
        if file:
            values = read_plan(file.name, file.read()).model_dump(mode="json", exclude_defaults=True)
            # A browser forgets the file when the form comes back, and the run must not then start without its plan.
            self.data = dict(self.data.items()) | {"plan": json.dumps(values, indent=2, ensure_ascii=False)}
        elif pasted:
            suffix = next(suffix for suffix, sign in _FORMATS.items() if re.search(sign, pasted))
            values = read_plan(f"plan.{suffix}", pasted.encode()).stored()
        elif not given["goal"]:
            raise Invalid("Write a goal, or give a plan.")
        return Plan.parse(values | {name: given[name] for name in ("goal", "target_tests") if given[name]})


class ResumeForm(ActionForm):
    guidance = Text(required=False, help_text="Goes to the builder, with all that it was told before.")
    token_cap = forms.IntegerField(label="Larger token cap", required=False)
    cost_cap = forms.DecimalField(label="Larger cost cap, in US dollars", required=False)
    time_cap = forms.FloatField(label="Larger time cap, in seconds", required=False)

    def prepare(self) -> None:
        for name, used in (("token_cap", self.row.tokens), ("cost_cap", self.row.cost), ("time_cap", self.row.seconds)):
            if cap := getattr(self.row.policy, name):
                self.fields[name].help_text = f"Used {round(used, 2):,} of {cap:,}. A larger cap needs approval."
            else:
                del self.fields[name]

    def resumption(self) -> Resumption:
        return Resumption.parse({name: value for name, value in self.cleaned_data.items() if value not in ("", None)})


class StopForm(ActionForm):
    reason = forms.CharField(required=False, max_length=1000, help_text="Shown on every page until work starts again.")
