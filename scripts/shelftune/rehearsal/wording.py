"""The word lists beside this file."""

from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import yaml

from shelftune.chat.messages import Message, message


@cache
def wording(name: str) -> Any:
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_text("utf-8"))


def any_system(random: Random, *, tools: bool = False) -> list[Message]:
    """A system message or none, to open a conversation with."""
    if not tools and random.random() < 0.3:
        return []
    kind = "with_tools" if tools else "plain"
    return [message("system", random.choice(wording("systems")[kind]))]
