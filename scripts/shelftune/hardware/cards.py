"""Common graphics cards, by their published rates."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import yaml

from shelftune.hardware.size import GIB

RESERVED = 0.4 * GIB
"""A card reports about so much less memory than its name says."""


@dataclass(frozen=True)
class Card:
    name: str
    memory: int
    """In bytes, as the driver reports it."""
    bytes_per_second: float
    flops: float


@cache
def cards() -> dict[str, Card]:
    table = yaml.safe_load(Path(__file__).with_name("cards.yaml").read_text("utf-8"))
    return {
        name: Card(
            name, int(row["gib"] * GIB - RESERVED), row["gb_per_second"] * 1e9, row["tflops"] * 1e12
        )
        for name, row in table.items()
    }


def find_card(name: str, memory: int | None = None) -> Card | None:
    """By the driver's name for it. Many come in two sizes, so `memory` overrules the table."""
    known = [key for key in cards() if re.search(rf"\b{key}\b", name, re.IGNORECASE)]
    if not known:
        return None
    card = cards()[max(known, key=len)]
    return replace(card, memory=memory or card.memory)
