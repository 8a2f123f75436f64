"""Parsing `study.teacher`."""

from dataclasses import dataclass
from typing import Literal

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
        found = TeacherName("address", model, url)
    elif name.startswith("ollama:"):
        found = TeacherName("ollama", name.removeprefix("ollama:"))
    else:
        return TeacherName("base" if name == "base" else "checkpoint", name)
    refuse_cloud(found.model)
    return found
