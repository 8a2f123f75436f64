"""Keys of the select and dataset stages."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from shelftune.config.section import Section


class Subject(Section):
    description: str
    keywords: list[str] = []


Topic = Literal["options-trading"] | Subject | None


class Select(Section):
    min_score: float | None = None
    min_chars: NonNegativeInt = 800
    neighbors: NonNegativeInt = 1
    curation: str = "curation.csv"
    require_review: bool = False


class Dataset(Section):
    chunk_chars: PositiveInt = 6000
    overlap_chars: NonNegativeInt = 400
    min_chars: NonNegativeInt = 1200
    drop_junk: bool = True
