"""Keys of the study stage."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from shelftune.config.section import Section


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
    methods: list[Literal["sentences", "questions", "masked", "cues"]] = Field(
        default=["sentences"], min_length=1
    )
    ratio: Annotated[float, Field(ge=2, le=200)] = 12
    shards: Annotated[int, Field(ge=1, le=64)] = 1
    engine: Literal["transformers", "ollama"] = "transformers"
    slots: Annotated[int, Field(ge=1, le=256)] | None = None

    @field_validator("methods")
    @classmethod
    def _sentences_stand_alone(cls, methods: list[str]) -> list[str]:
        if "sentences" in methods and len(methods) > 1:
            raise ValueError("`sentences` cannot be mixed with another method")
        return methods

    @property
    def hours(self) -> float | None:
        return float(str(self.budget)[:-2]) if str(self.budget).endswith(" h") else None

    @property
    def by_passage(self) -> bool:
        return self.methods != ["sentences"]
