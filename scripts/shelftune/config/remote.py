"""Keys of the GPU box that profiles/ssh uses."""

from typing import Annotated

from pydantic import Field

from shelftune.config.section import Section


class Ssh(Section):
    host: Annotated[str, Field(pattern=r"^\w[\w.@:%-]*$")] | None = None
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    key: str | None = None
    config: str | None = None
    folder: Annotated[str, Field(min_length=1)] = "shelftune-worker"
    cache: str | None = None
    prefix: str = ""
    python: str | None = None
    torch_index: str | None = None
    ollama: Annotated[str, Field(min_length=1)] = "auto"
    patience: Annotated[float, Field(ge=0)] = 1800
