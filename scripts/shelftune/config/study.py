"""Keys of the study stage, and the table of study methods."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from shelftune.config.section import Section
from shelftune.errors import UserError

STRONG_PARAMETERS = 3e9
"""A smaller teacher's own answers are often wrong in ways that no check finds."""
MOST_RATIO = 200


@dataclass(frozen=True)
class TokenCosts:
    """Typical token counts on English prose, for the estimate of time."""

    row: float
    read: float = 0
    generated: float = 0


@dataclass(frozen=True)
class Method:
    """A study method. It has tasks in study/written_prompts.yaml, or code in study/methods/."""

    share: float
    """With written answers, its weight in a passage's token budget."""
    written: TokenCosts
    """The teacher reads and generates these for each token of the method's rows.

    What it reads as the judge is included: each statement, and about 25 tokens around it.
    """
    extractive: TokenCosts | None = None
    """These are for each token of a passage, whatever the ratio."""


METHODS = {
    "questions": Method(50, TokenCosts(55, 2.2, 1.0), TokenCosts(50, 5.0, 2.8)),
    "restatements": Method(25, TokenCosts(45, 2.1, 1.0)),
    "facts": Method(10, TokenCosts(220, 3.1, 1.35)),
    "rewrites": Method(10, TokenCosts(220, 2.7, 1.15)),
    "cues": Method(50, TokenCosts(50), TokenCosts(50)),
}
DEFAULT_METHODS = {
    "extractive": ["questions", "cues"],
    "written": ["questions", "restatements", "facts", "rewrites"],
}


def _budget(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if hours := re.fullmatch(r"(\d*\.?\d+) ?(h|hrs?|hours?)", text):
        if float(hours[1]):
            return f"{float(hours[1]):g} h"
    elif text == "all":
        return text
    elif re.fullmatch(r"\d+(_\d+)*(\.0)?|\d+(\.\d+)?e\+?\d", text):
        return int(float(text))
    raise ValueError("write a number of tokens such as 250000, hours such as `12 h`, or `all`")


class Study(Section):
    enabled: bool = True
    teacher: str = "base"
    budget: Annotated[PositiveInt | str, BeforeValidator(_budget)] = 100_000
    """Tokens of study rows, `all`, or hours for study and training together."""
    answers: Literal["auto", "extractive", "written"] = "auto"
    methods: Annotated[list[str], Field(min_length=1)] | Literal["auto"] = "auto"
    ratio: Annotated[float, Field(ge=2, le=MOST_RATIO)] = 12
    shards: Annotated[int, Field(ge=1, le=64)] = 1
    slots: Annotated[int, Field(ge=1, le=256)] | None = None

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: list[str] | str) -> list[str] | str:
        if methods != "auto" and (unknown := [name for name in methods if name not in METHODS]):
            raise ValueError(
                f"this version has no method `{unknown[0]}`. Choose from {', '.join(METHODS)}, "
                "or delete `study.methods` to use the default"
            )
        return methods

    @property
    def hours(self) -> float | None:
        return float(str(self.budget)[:-2]) if str(self.budget).endswith(" h") else None

    def answers_of(self, teacher_parameters: float | None) -> str:
        """Resolve `answers: auto`. A server may not say how large its model is."""
        if self.answers != "auto":
            return self.answers
        is_small = teacher_parameters is not None and teacher_parameters < STRONG_PARAMETERS
        return "extractive" if is_small else "written"

    def methods_of(self, answers: str) -> list[str]:
        """Resolve `methods: auto`, for `extractive` or `written` answers."""
        methods = DEFAULT_METHODS[answers] if self.methods == "auto" else self.methods
        if unfit := [name for name in methods if not getattr(METHODS[name], answers)]:
            raise UserError(
                f"The study method `{unfit[0]}` needs a teacher that writes its own answers. "
                "Delete `study.methods`, choose a `study.teacher` of 3 billion parameters or more, "
                "or set `study.answers: written`."
            )
        return methods

    def costs(self, answers: str) -> TokenCosts:
        """The mean length of a row, and the teacher's work for each token of a passage."""
        methods = [METHODS[name] for name in self.methods_of(answers)]
        costs: list[TokenCosts] = [getattr(method, answers) for method in methods]
        shares = [method.share / sum(m.share for m in methods) for method in methods]
        scales = [share * (self.ratio - 1) if answers == "written" else 1 for share in shares]
        return TokenCosts(
            1 / sum(share / cost.row for share, cost in zip(shares, costs, strict=True)),
            sum(scale * cost.read for scale, cost in zip(scales, costs, strict=True)),
            sum(scale * cost.generated for scale, cost in zip(scales, costs, strict=True)),
        )
