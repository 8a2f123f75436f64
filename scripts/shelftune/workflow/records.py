"""What each stage's results were made from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from shelftune.folders import STORE
from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import digest, read_cached, write_json

Fingerprint = dict[str, Any]
"""All that shapes a stage's results besides its input files, as JSON values by name."""
Listing = dict[str, str | None]
"""The SHA-256 of a file, or of each file in a folder, by its path."""

FOLDERS = (STORE / "made", Path("results/.made"))
"""A record is saved in both, so that losing either folder costs no GPU job."""
UNKNOWN = "unknown"
"""The value of a fingerprint entry that cannot be computed yet. It never counts as a change."""


@dataclass(frozen=True)
class StageRecord:
    fingerprint: Fingerprint
    inputs: Listing
    outputs: Listing
    finished: bool = True
    """False from the moment that the stage starts again, since it may then be killed."""
    context: Fingerprint = field(default_factory=dict)
    """Facts about the installed version, which tell an upgrade from a change by the user."""

    def save(self, stage: str) -> None:
        content = {
            "fingerprint": self.fingerprint,
            "inputs": self.inputs,
            "outputs": self.outputs,
            "finished": self.finished,
            "context": self.context,
        }
        for folder in FOLDERS:
            write_json(folder / f"{stage}.json", content)

    @classmethod
    def load(cls, stage: str) -> "StageRecord | None":
        for folder in FOLDERS:
            if kept := read_cached(folder / f"{stage}.json"):
                files = kept["inputs"], kept["outputs"]
                return cls(kept["fingerprint"], *files, kept["finished"], kept["context"])
        return None


def listing(results: Iterable[str]) -> Listing:
    """Hash these files and folders. Hidden files, which other programs leave, are skipped."""
    found: Listing = {}
    for top in map(Path, results):
        if files := [path for path in (top, *sorted(top.rglob("[!.]*"))) if path.is_file()]:
            digests = remembered_digests(files, f"result-{digest(str(top))}")
            found |= {str(path): sha for path, sha in digests.items()}
    return found


def content_digest(result: str, files: Listing) -> str | None:
    """A file's SHA-256, or a digest of the part of `files` that is inside a folder."""
    if result in files:
        return files[result]
    return digest({path: sha for path, sha in files.items() if path.startswith(f"{result}/")})
