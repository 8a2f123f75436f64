"""Keys of the study stage, and the table of study methods."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from shelftune.config.section import Section

STRONG_PARAMETERS = 3e9
"""A smaller teacher's own answers are often wrong in ways that no check finds."""


@dataclass(frozen=True)
class TokenCosts:
    """Typical token counts on English prose, for the estimate of time."""

    row: int
    read: float = 0
    generated: float = 0
    """The teacher reads and generates this many tokens for each token of a passage."""


@dataclass(frozen=True)
class Method:
    """A study method. Its code is the module of the same name in study/methods/."""

    extractive: TokenCosts
    written: TokenCosts
    prompts: str = ""
    """The method's own prompt file, if it uses the teacher."""


METHODS = {
    "questions": Method(
        extractive=TokenCosts(row=50, read=5.0, generated=2.8),
        written=TokenCosts(row=85, read=1.1, generated=3.3),
        prompts="study/passage_prompts.yaml",
    ),
    "cues": Method(extractive=TokenCosts(row=50), written=TokenCosts(row=50)),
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
    methods: list[str] = Field(default=["questions", "cues"], min_length=1)
    ratio: Annotated[float, Field(ge=2, le=200)] = 12
    shards: Annotated[int, Field(ge=1, le=64)] = 1
    slots: Annotated[int, Field(ge=1, le=256)] | None = None

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: list[str]) -> list[str]:
        if unknown := [name for name in methods if name not in METHODS]:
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
