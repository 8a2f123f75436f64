"""The word lists beside this file."""

from pathlib import Path
from random import Random
from typing import Any

from shelftune.models.chat.messages import Message, message
from shelftune.runtime.files import read_data

FOLDER = Path(__file__).parent


def wording(name: str) -> Any:
    return read_data(__file__, f"{name}.yaml")


def any_system(random: Random, *, tools: bool = False) -> list[Message]:
    """A random system message, or none, to open a conversation with."""
    if not tools and random.random() < 0.3:
        return []
    kind = "with_tools" if tools else "plain"
    return [message("system", random.choice(wording("systems")[kind]))]
