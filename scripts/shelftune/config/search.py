"""The `search` keys. None of them affects training."""

from typing import Annotated

from pydantic import Field

from shelftune.config.section import Section


class Search(Section):
    sources: Annotated[int, Field(ge=1, le=20)] = 3
    min_score: float = -3.0
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    dense: bool = True
    excerpt_chars: Annotated[int, Field(ge=0, le=8000)] | None = None
