"""What each stage's results were made from, and how that differs from now."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.digests import remembered_digests
from shelftune.files import digest, read_cached, write_json
from shelftune.folders import STORE

Fingerprint = dict[str, Any]
"""All that shapes a stage's results besides its input files, as JSON values by name."""
Listing = dict[str, str | None]
"""The SHA-256 of a file, or of each file in a folder, by its path."""

RECORDS = STORE / "made"
UNKNOWN = "unknown"
"""A fingerprint's value that cannot be worked out now. It differs from no other."""


@dataclass(frozen=True)
class Record:
    fingerprint: Fingerprint
    inputs: dict[str, str | None]
    """A digest of each input, by its path."""
    outputs: Listing
    finished: bool = True
    """False from the moment that the stage starts again, since it may then be killed."""
    context: Fingerprint = field(default_factory=dict)
    """What helps to explain a later change, and makes nothing stale."""

    def save(self, stage: str) -> None:
        content = {
            "fingerprint": self.fingerprint,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "finished": self.finished,
            "context": self.context,
        }
        write_json(RECORDS / f"{stage}.json", content)

    @classmethod
    def load(cls, stage: str) -> "Record | None":
        if not (kept := read_cached(RECORDS / f"{stage}.json")):
            return None
        return cls(
            kept["fingerprint"], kept["inputs"], kept["outputs"], kept["finished"], kept["context"]
        )


def dotted_keys(config: Config) -> Fingerprint:
    """As in `train.rank`."""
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


def changes(before: Fingerprint, now: Fingerprint) -> dict[str, tuple[Any, Any]]:
    """What was and what is, by name. A key that did not exist was at its default."""
    pairs = {name: (before.get(name, default_keys().get(name)), now[name]) for name in now}
    # A config key that is gone has no effect. Anything else that is gone had one.
    pairs |= {name: (before[name], None) for name in before.keys() - now if not _is_key(name)}
    return {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if old != new and not (UNKNOWN in (old, new) and name not in default_keys())
    }


def _is_key(name: str) -> bool:
    section, dot, _ = name.partition(".")
    return bool(dot) and section in Config.model_fields


class Contents:
    """The results as they are. Each is looked at once, until the stage that makes it has run."""

    def __init__(self) -> None:
        self._listings: dict[str, Listing] = {}

    def _listing(self, name: str) -> Listing:
        if name not in self._listings:
            top = Path(name)
            # Snakemake and file managers leave hidden files of their own in a folder.
            files = [path for path in (top, *sorted(top.rglob("[!.]*"))) if path.is_file()]
            found = remembered_digests(files, f"result-{digest(name)}") if files else {}
            self._listings[name] = {str(path): sha for path, sha in found.items()}
        return self._listings[name]

    def listing(self, names: Iterable[str]) -> Listing:
        return {path: sha for name in names for path, sha in self._listing(str(name)).items()}

    def digests(self, names: Iterable[str]) -> dict[str, str | None]:
        """A file's SHA-256, or a digest of a folder's listing."""
        listings = {str(name): self._listing(str(name)) for name in names}
        return {name: found.get(name, digest(found)) for name, found in listings.items()}

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._listings.pop(str(name), None)
