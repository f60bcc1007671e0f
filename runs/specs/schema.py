"""The base of all that users write as structured input: policies, project settings and plans."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError

from approvals.errors import Invalid

MOST_PROBLEMS = 10
_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
_PLAINER = {"extra_forbidden": "unknown key", "model_type": "must be a mapping of keys to values"}


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), AfterValidator(_storable)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=_NAME, max_length=100)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)]
Goal = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100_000), AfterValidator(_storable)
]


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, data: Any, place: str = "") -> Self:
        """Raises Invalid, naming the place of each problem."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problems = [_sentence(problem, place) for problem in error.errors()[:MOST_PROBLEMS]]
            raise Invalid(" ".join(problems)) from None

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def _sentence(problem: Any, place: str) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    message = _PLAINER.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    if problem.get("ctx", {}).get("pattern") == _NAME:
        message = "may hold only the letters A to Z, digits, dots, dashes and underscores"
    where = (place + steps).lstrip(".")
    return f"{where}: {message}." if where else f"{message}."
