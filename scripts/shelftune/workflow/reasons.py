"""How a stage's fingerprint differs from its record, and saying why the stage is stale."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from shelftune.config.schema import Config
from shelftune.workflow.records import UNKNOWN, Fingerprint

MOST_FILES = 3
LONGEST_VALUE = 40
CHANGES = {
    "books": "a book was added, removed, renamed or changed",
    "curation": "the curation file has changed",
    "questions": "the questions file has changed",
    "pending": "the dataset awaits your approval",
    "generation": "Ollama no longer has the model",
    "rollback": "the model was rolled back, or that was undone",
    "host": "Ollama's address has changed",
    "base": "the base model has changed",
}


@dataclass(frozen=True)
class Stale:
    """A stage that a build would run."""

    stage: str
    reasons: tuple[str, ...]
    certain: bool
    """If false, the stage is skipped when the stages before it make the same files again."""

    def __str__(self) -> str:
        return "; ".join(self.reasons)


def dotted_keys(config: Config) -> Fingerprint:
    """The config's values by names such as `train.rank`."""
    keys: Fingerprint = {}
    for name, value in config.model_dump(mode="json").items():
        if name != "topic" and isinstance(value, dict):
            keys |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            keys[name] = value
    return keys


@cache
def default_keys() -> Fingerprint:
    return dotted_keys(Config())


def is_key(name: str) -> bool:
    """Whether a fingerprint's entry is a config key, or was one in an earlier version."""
    return name in default_keys() or ("." in name and name.split(".")[0] in Config.model_fields)


def changes(before: Fingerprint, now: Fingerprint) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each entry that differs.

    A new config key counts from its default. A removed key is ignored, but a removed data file
    makes the stage stale.
    """
    pairs = {name: (before.get(name, default_keys().get(name)), now[name]) for name in now}
    pairs |= {name: (before[name], None) for name in before.keys() - now if not is_key(name)}
    changed = {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if old != new and (is_key(name) or UNKNOWN not in (old, new))
    }
    # The entries of two versions of a recipe cannot be compared.
    versions = {name: pair for name, pair in changed.items() if name.endswith(" version")}
    return {name: pair for name, pair in versions.items() if None not in pair} or changed


def describe_change(name: str, old: Any, new: Any) -> str:
    if is_key(name):
        was, now = (json.dumps(value, ensure_ascii=False) for value in (old, new))
        short = max(len(was), len(now)) <= LONGEST_VALUE
        return f"`{name}` is {now}, and was {was}" if short else f"`{name}` has changed"
    if name.endswith((" code", " version")):
        return f"shelftune's {name.rpartition(' ')[0]} code has changed"
    return CHANGES.get(name, f"its {name} has changed")


def describe_files(paths: Collection[str], one: str, many: str) -> list[str]:
    """A reason such as "a.json, b.json are missing", or none if there are no paths."""
    more = f" and {len(paths) - MOST_FILES:,} more" if len(paths) > MOST_FILES else ""
    names = ", ".join(sorted(paths)[:MOST_FILES]) + more
    return [f"{names} {one if len(paths) == 1 else many}"] if paths else []
