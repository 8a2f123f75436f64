"""Parsing `study.teacher`."""

from dataclasses import dataclass
from typing import Literal

import httpx

from shelftune.errors import UserError
from shelftune.ollama.cloud import refuse_cloud


@dataclass(frozen=True)
class TeacherName:
    kind: Literal["base", "checkpoint", "ollama", "address"]
    model: str
    url: str = ""

    @property
    def is_served(self) -> bool:
        return self.kind in ("ollama", "address")


def parse_teacher(name: str) -> TeacherName:
    if name.startswith(("http://", "https://")):
        url, _, model = name.partition("#")
        try:
            httpx.URL(url)
        except httpx.InvalidURL as error:
            raise UserError(
                f"`study.teacher` is not a valid address ({error}). "
                "Write it as in http://host:8000/v1#model-name."
            ) from error
        found = TeacherName("address", model, url)
    elif name.startswith("ollama:"):
        found = TeacherName("ollama", name.removeprefix("ollama:"))
    else:
        return TeacherName("base" if name == "base" else "checkpoint", name)
    refuse_cloud(found.model)
    return found
