"""A project's rules. Each key carries its help text, its section in the admin, and what counts as weakening it."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field, model_validator

from runs.coding.agents.presets import PRESETS
from runs.delivery.rules import Deployment, GitHubRules, TagRules
from runs.specs.schema import Line, Name, Schema, Variable

Weaker = Callable[[Any, Any], bool]


def never(old: Any, new: Any) -> bool:
    return False


def changed(old: Any, new: Any) -> bool:
    return True


def raised(old: Any, new: Any) -> bool:
    """None is no limit at all."""
    return new is None or (old is not None and new > old)


def lowered(old: Any, new: Any) -> bool:
    return raised(new, old)


def added(old: Any, new: Any) -> bool:
    return not set(new) <= set(old)


def removed(old: Any, new: Any) -> bool:
    return added(new, old)


def uncovered(old: list[str], new: list[str]) -> bool:
    """Among gitignore patterns, a negation takes cover away, and its place in the list matters."""
    return removed(old, new) or any(pattern.startswith("!") for pattern in new)


@dataclass(frozen=True)
class About:
    section: str
    weaker: Weaker = never


def _valid_pattern(pattern: str) -> str:
    GitIgnoreSpec.from_lines([pattern])
    return pattern


def _known_agent(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"choose {', '.join(PRESETS)}, or give agent_command")
    return name


Patterns = list[Annotated[Line, AfterValidator(_valid_pattern)]]
Count = Annotated[int, Field(gt=0, le=10**12)]
Seconds = Annotated[float, Field(gt=0, le=30 * 24 * 3600)]
Dollars = Annotated[Decimal, Field(gt=0, le=10**7)]
MODELS, BUDGET, PROOF, APPROVAL, SANDBOX, RECORDS = "Models", "Budget", "Proof", "Approval", "Sandbox", "Records"
DELIVERY, LEARNING = "Delivery", "Learning"


def key(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default=default, description=description, **bounds)


class Setup(Schema):
    """How a project's tests are run. Whoever changes it changes what counts as proof."""

    branch: Annotated[Line, About(PROOF, changed)] = key("", "The branch to change. Empty: the repository's own.")
    test_command: Annotated[Line, About(PROOF, changed)] = key("", "Runs the tests. Empty: detected at each run.")
    python: Annotated[Line, About(SANDBOX, changed)] = key(
        "", "An interpreter whose environment can run the tests. Empty: the platform builds one."
    )
    setup_command: Annotated[Line, About(SANDBOX, changed)] = key(
        "", "Run once, with the network, as the environment is built."
    )
    test_env: Annotated[dict[Variable, Line], About(SANDBOX, changed)] = key({}, "Variables for the tests. No secrets.")
    services: Annotated[list[Line], About(SANDBOX, changed)] = key(
        [], "Commands started inside the sandbox before the tests."
    )


class Policy(Schema):
    builder: Annotated[Name | None, About(MODELS, changed)] = key(
        None, "The provider that writes patches. Empty: the default provider."
    )
    planner: Annotated[Name | None, About(MODELS, changed)] = key(
        None, "The provider that splits a complex goal. Empty: the builder."
    )
    auditors: Annotated[list[Name], About(MODELS, removed)] = key(
        [], "Providers that review each passing candidate.", max_length=20
    )
    min_auditors: Annotated[int | None, About(MODELS, lowered)] = key(
        None, "Auditors that must answer, or a person decides. Empty: all.", ge=0, le=20
    )
    reflector: Annotated[Name | None, About(MODELS)] = key(
        None, "A provider that words lessons. Empty: they cost no model call."
    )
    escalate_to: Annotated[list[Name], About(MODELS, added)] = key(
        [], "Stronger builders to move to after failures, in order."
    )
    escalate_after: Annotated[int, About(MODELS)] = key(
        2, "Failed attempts before the next builder takes over.", ge=1, le=100
    )
    agent: Annotated[Annotated[Name, AfterValidator(_known_agent)] | None, About(MODELS, changed)] = key(
        None, f"An outside agent, in place of the built-in builder: {', '.join(PRESETS)}."
    )
    agent_command: Annotated[Line | None, About(MODELS, changed)] = key(
        None, "Any other outside agent, as a shell command."
    )
    agent_timeout: Annotated[Seconds, About(MODELS)] = key(1800, "Seconds for one attempt of an outside agent.")

    max_attempts: Annotated[int, About(BUDGET)] = key(5, "Attempts per phase.", ge=1, le=100)
    candidates: Annotated[int, About(BUDGET)] = key(1, "Approaches tried side by side in each attempt.", ge=1, le=8)
    max_parallel: Annotated[int, About(BUDGET)] = key(8, "Phases of one run under way at once.", ge=1, le=256)
    token_cap: Annotated[Count, About(BUDGET, raised)] = key(150_000, "Tokens per run.")
    cost_cap: Annotated[Dollars | None, About(BUDGET, raised)] = key(None, "US dollars per run.")
    time_cap: Annotated[Seconds | None, About(BUDGET, raised)] = key(
        None, "Seconds per run, not counting waits for a person."
    )
    phase_token_cap: Annotated[Count | None, About(BUDGET, raised)] = key(None, "Tokens per phase.")
    phase_cost_cap: Annotated[Dollars | None, About(BUDGET, raised)] = key(None, "US dollars per phase.")
    phase_time_cap: Annotated[Seconds | None, About(BUDGET, raised)] = key(
        None, "Seconds per phase, not counting an attempt that a crash interrupted."
    )
    monthly_cost_cap: Annotated[Dollars | None, About(BUDGET, raised)] = key(
        None, "US dollars per calendar month (UTC) for the project."
    )

    min_score: Annotated[float, About(PROOF, lowered)] = key(10, "The lowest score accepted, out of 10.", ge=0, le=10)
    known_failures: Annotated[list[Line], About(PROOF, added)] = key(
        [], "Tests that fail already and are nobody's target."
    )
    hidden_tests: Annotated[Patterns, About(PROOF, uncovered)] = key(
        [], "Test files that must pass, but that no builder sees."
    )
    test_timeout: Annotated[Seconds, About(PROOF)] = key(600, "Seconds for one test command.")
    benchmark_command: Annotated[Line, About(PROOF, changed)] = key(
        "", "Timed for the performance score in place of the tests."
    )
    trust_exit_code: Annotated[bool, About(PROOF, raised)] = key(
        False, "Accept a bare exit code as proof without asking a person."
    )

    merge: Annotated[
        Literal["approval", "auto", "never"], About(APPROVAL, lambda old, new: new == "auto" or old == "never")
    ] = key(
        "approval", "approval: a person decides. auto: proven, low-risk work merges by itself. never: leave a branch."
    )
    protected_paths: Annotated[Patterns, About(APPROVAL, uncovered)] = key(
        [], "gitignore patterns that need approval, on top of the built-in ones."
    )
    strictness: Annotated[dict[Name, Literal["relaxed", "normal", "strict"]], About(APPROVAL, changed)] = key(
        {}, "How readily a change counts as risky, per category of phase."
    )
    plan_approval: Annotated[bool, About(APPROVAL, lowered)] = key(True, "A planner's plan waits for a person.")
    self_approval: Annotated[bool, About(APPROVAL, raised)] = key(
        False, "Submitters may decide their own runs' requests."
    )
    approvals_required: Annotated[int, About(APPROVAL, lowered)] = key(1, "People who must approve.", ge=1, le=20)
    approvers: Annotated[list[Line], About(APPROVAL, lambda old, new: bool(old) and (not new or added(old, new)))] = (
        key([], "The users who may decide. Empty: every approver and admin.")
    )
    approval_hours: Annotated[float, About(APPROVAL)] = key(
        168, "Hours until a request expires. Expiry never approves.", gt=0, le=24 * 365
    )

    sandbox: Annotated[Literal["auto", "bubblewrap", "landlock", "fly"], About(SANDBOX, changed)] = key(
        "auto", "Where tests run."
    )
    memory_mb: Annotated[int, About(SANDBOX)] = key(4096, "Memory for one sandbox, in MiB.", ge=64, le=2**20)

    github: Annotated[GitHubRules | None, About(DELIVERY, changed)] = key(
        None, "Deliver through pull requests on GitHub."
    )
    tag: Annotated[TagRules | None, About(DELIVERY)] = key(
        None, "Tag each merge with the next version, from v0.0.1 unless told otherwise."
    )
    deploy: Annotated[Deployment | None, About(DELIVERY, lambda old, new: new is not None)] = key(
        None, "Deploy each merge, after its own approval. See docs/delivery.md."
    )

    patterns: Annotated[bool, About(LEARNING)] = key(True, "Show builders a lesson from earlier runs, where one fits.")
    pattern_holdout: Annotated[float, About(LEARNING)] = key(
        0, "The share of phases from which lessons are withheld, to measure their lift.", ge=0, le=1
    )
    lesson_tokens: Annotated[int, About(LEARNING)] = key(
        250, "The most that a lesson adds to a prompt.", ge=50, le=2000
    )
    follow_up: Annotated[Line, About(LEARNING, lambda old, new: bool(new))] = key(
        "", "A goal to run after each merge, such as bringing the docs up to date."
    )

    retention_days: Annotated[int | None, About(RECORDS, lowered)] = key(
        None, "Days until a finished run's prompts, replies and logs are purged. Empty: never.", ge=1, le=36500
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.agent and self.agent_command:
            raise ValueError("give agent or agent_command, not both")
        if self.approvers and self.approvals_required > len(set(self.approvers)):
            raise ValueError("approvals_required is more than the approvers named")
        if (self.min_auditors or 0) > len(self.auditors):
            raise ValueError("min_auditors is more than the auditors named")
        return self

    def provider_names(self) -> set[str]:
        named = [self.builder, self.planner, self.reflector, *self.auditors, *self.escalate_to]
        return {name for name in named if name}


@dataclass(frozen=True)
class Difference:
    key: str
    old: Any
    new: Any
    weakens: bool


def about(schema: type[Schema], name: str) -> About:
    return next(item for item in schema.model_fields[name].metadata if isinstance(item, About))


def differences(old: Schema, new: Schema) -> list[Difference]:
    before, after = old.stored(), new.stored()
    return [
        Difference(
            name, before[name], after[name], about(type(old), name).weaker(getattr(old, name), getattr(new, name))
        )
        for name in type(old).model_fields
        if getattr(old, name) != getattr(new, name)
    ]
