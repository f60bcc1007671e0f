"""Plans: what a phase may say, and whether the phases fit together."""

import json
import tomllib
from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from approvals.errors import Invalid
from runs.specs.policy import Count, Dollars, Patterns, Seconds
from runs.specs.schema import Goal, Line, Name, Schema

MOST_PHASES = 5000
MOST_DEPENDENCIES = 100_000
MOST_BYTES = 5_000_000
SUFFIXES = (".json", ".toml", ".yaml", ".yml")


def _as_list(value: Any) -> Any:
    """People write a single item without brackets, and leave a key empty for none."""
    return [value] if isinstance(value, str | int) else [] if value is None else value


OneOrMore = BeforeValidator(_as_list)


class PhaseSpec(Schema):
    key: Name
    goal: Goal
    depends_on: Annotated[list[Name], OneOrMore] = []
    tier: int = Field(default=0, ge=-(10**6), le=10**6)
    category: Annotated[Line, Field(max_length=100)] = ""
    allowed_paths: Annotated[Patterns, OneOrMore] = []
    test_command: Line = ""
    target_tests: Annotated[list[Line], OneOrMore] = []
    builder: Name | None = None
    max_attempts: int | None = Field(default=None, ge=1, le=100)
    token_cap: Count | None = None
    cost_cap: Dollars | None = None
    time_cap: Seconds | None = None


class Plan(Schema):
    goal: Goal
    target_tests: Annotated[list[Line], OneOrMore] = []
    phases: Annotated[list[PhaseSpec], OneOrMore] = Field(default=[], max_length=MOST_PHASES)

    @model_validator(mode="after")
    def _phases_fit_together(self) -> Self:
        keys = Counter(phase.key for phase in self.phases)
        if sum(len(phase.depends_on) for phase in self.phases) > MOST_DEPENDENCIES:
            raise ValueError(f"phases: more than {MOST_DEPENDENCIES} dependencies")
        for position, phase in enumerate(self.phases):
            if keys[phase.key] > 1:
                raise ValueError(f"phases[{position}].key: {phase.key} names more than one phase")
            if unknown := [name for name in phase.depends_on if name not in keys]:
                raise ValueError(
                    f"phases[{position}].depends_on: {phase.key} depends on {unknown[0]}, which is no phase"
                )
        try:
            critical_path(self.phases)
        except CycleError as cycle:
            raise ValueError("phases: these depend on each other in a cycle: " + " -> ".join(cycle.args[1])) from None
        return self


def critical_path(phases: Sequence[PhaseSpec]) -> list[str]:
    """The keys of the longest chain of dependencies, first to last."""
    needs = {phase.key: phase.depends_on for phase in phases}
    depth: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depth[name] = 1 + max((depth[earlier] for earlier in needs[name]), default=0)
    path, choices = [], list(needs)
    while choices:
        path.append(max(choices, key=depth.__getitem__))
        choices = needs[path[-1]]
    return path[::-1]


def read_plan(name: str, content: bytes) -> Plan:
    """A plan from a JSON, TOML or YAML file."""
    import yaml

    from runs.specs.strict_yaml import load_yaml, unique_keys

    if len(content) > MOST_BYTES:
        raise Invalid(f"{name} is larger than {MOST_BYTES:,} bytes. Split the plan.")
    if not content.strip():
        raise Invalid(f"{name} is empty. A plan must be a mapping with a goal, phases or both.")
    try:
        if name.lower().endswith(".json"):
            data = json.loads(content, object_pairs_hook=unique_keys)
        elif name.lower().endswith(".toml"):
            data = tomllib.loads(content.decode("utf-8-sig"))
        else:
            data = load_yaml(content)
    except UnicodeDecodeError:
        raise Invalid(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise Invalid(f"{name} cannot be read: {' '.join(str(error).split())}") from None
    if isinstance(data, list):
        data = {"phases": data}
    if isinstance(data, dict) and data.get("phases"):
        data.setdefault("goal", f"Carry out the plan in {name}.")
    try:
        return Plan.parse(data)
    except Invalid as problem:
        raise Invalid(f"{name}: {problem}") from None
