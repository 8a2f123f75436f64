"""The GPU presets' bases, as far as they are known with no network."""

import json
from pathlib import Path

import yaml

from shelftune.files import write_text
from shelftune.hardware.cards import Card, cards
from shelftune.models.checkpoint import Checkpoint


def published_base(model: str, folder: Path) -> tuple[Checkpoint, Card] | None:
    """Write the model's dimensions as a config.json in `folder`. The card is its preset's."""
    known = yaml.safe_load(Path(__file__).with_name("bases.yaml").read_text("utf-8")).get(model)
    if not known:
        return None
    write_text(folder / "config.json", json.dumps(known["config"]))
    return Checkpoint(model, folder, ""), cards()[known["card"]]
