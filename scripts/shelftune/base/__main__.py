"""The base rule: refuse a base that cannot be served, then fetch it."""

from pathlib import Path

from shelftune.base.checkpoint import Checkpoint
from shelftune.base.families import family_of
from shelftune.base.source import fetch_model, record_model
from shelftune.base.vocabulary import read_vocabulary
from shelftune.chat.format import format_for
from shelftune.config.schema import Config
from shelftune.progress import say
from shelftune.stage import run_stage


def check_supported(base: Checkpoint) -> None:
    family_of(base)
    read_vocabulary(base)
    format_for(base)


def fetch_base(config: Config, record: Path) -> None:
    base = fetch_model(config.base.model, config.base.revision, "base.model", check_supported)
    say(f"The base is {base.name}, with {base.parameters / 1e6:,.0f} million parameters.")
    record_model(record, base)


if __name__ == "__main__":
    run_stage(fetch_base)
