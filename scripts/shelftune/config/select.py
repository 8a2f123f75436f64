"""Keys of the select and dataset stages."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from shelftune.config.section import Names, Section

BUILT_IN_TOPIC = "options-trading"


class Subject(Section):
    description: str = ""
    keywords: Names = ()

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(letter.isalnum() for letter in self.description + "".join(self.keywords)):
            raise ValueError("give a description, keywords or both; or write null to keep all text")
        return self


def _spell_out(topic: Any) -> Any:
    """A plain line is a description, unless it looks like a typo for the built-in topic."""
    if topic is None or topic == BUILT_IN_TOPIC or isinstance(topic, Subject):
        return topic
    if isinstance(topic, str):
        if topic.strip().casefold() in ("null", "none", ""):
            return None
        if topic.strip().casefold() in ("all", "any", "everything", "off", "no", "false"):
            raise ValueError("to keep all body text, write null")
        if difflib.SequenceMatcher(None, topic.casefold(), BUILT_IN_TOPIC).ratio() >= 0.8:
            raise ValueError(
                f"did you mean the built-in `{BUILT_IN_TOPIC}`? "
                f"If not, write {{description: {topic}}}"
            )
        topic = {"description": topic}
    if not isinstance(topic, dict):
        raise ValueError(
            f"write {BUILT_IN_TOPIC}, a one-line description, {{description, keywords}} or null"
        )
    # Checked here, or each error would come again for the union's other member.
    return Subject.model_validate({key: value for key, value in topic.items() if value is not None})


Topic = Annotated[Literal["options-trading"] | Subject | None, BeforeValidator(_spell_out)]


class Select(Section):
    min_score: Annotated[float, Field(ge=0, le=1)] | None = None
    min_chars: NonNegativeInt = 800
    neighbors: NonNegativeInt = 1
    whole_books: bool = True
    curation: str = "curation.csv"
    require_review: bool = False
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"

    @field_validator("curation")
    @classmethod
    def _is_outside_results(cls, name: str) -> str:
        if Path(name).expanduser().resolve().is_relative_to(Path("results").resolve()):
            raise ValueError("builds overwrite what is in results/, so keep the file outside it")
        return name


class Dataset(Section):
    chunk_chars: Annotated[int, Field(ge=50)] = 6000
    overlap_chars: NonNegativeInt = 400
    min_chars: NonNegativeInt = 1200
    drop_junk: bool = True
    drop_repeats: bool = True

    @field_validator("overlap_chars")
    @classmethod
    def _fits_in_a_chunk(cls, overlap: int, info: ValidationInfo) -> int:
        chunk = info.data.get("chunk_chars")
        # The default is allowed, since the resolved config repeats it. Chunking caps it.
        if chunk and overlap >= chunk and overlap != cls.model_fields["overlap_chars"].default:
            raise ValueError(f"it must be less than `dataset.chunk_chars`, which is {chunk}")
        return overlap
