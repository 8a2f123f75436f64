"""The list of migrations, and running those that a working folder has not had."""

from collections.abc import Callable

from shelftune.config.schema import Config
from shelftune.folders import STORE
from shelftune.migrations.adapters import describe_finished_adapters
from shelftune.migrations.records import copy_records_beside_results, record_first_release_training
from shelftune.runtime.files import read_cached, write_json

DONE = STORE / "migrations.json"
STEPS: list[Callable[[Config], None]] = [
    record_first_release_training,
    copy_records_beside_results,
    describe_finished_adapters,
]
"""In order. Each must be safe to repeat after a kill, and must leave current data as it is."""


def migrate(config: Config) -> None:
    done = (read_cached(DONE) or {}).get("done", [])
    for step in STEPS:
        if STORE.exists() and step.__name__ not in done:
            step(config)
            done.append(step.__name__)
            write_json(DONE, {"done": done})
