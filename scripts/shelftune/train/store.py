"""Adapters and checkpoints, each in a folder that is named by its recipe.

The recipe is everything that shapes the adapter. So a run resumes only on the same rows, settings
and data files, and going back to an earlier config trains nothing.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shelftune.config.model import Train
from shelftune.folders import STORE
from shelftune.models.chat.format import ChatFormat
from shelftune.runtime.digests import PACKAGE, parsed_fingerprint
from shelftune.runtime.files import (
    digest,
    file_digest,
    read_cached,
    recover,
    remove,
    replacing,
    write_json,
)
from shelftune.train.rehearsal.wording import FOLDER as REHEARSAL

RUNS = STORE / "adapters"
RECIPE_VERSION = 1
"""Raise it only when a change to the training code is worth retraining every user's model."""
NEUTRAL = {
    "full_rate_steps": 0,
    "adam_beta1": 0.9,
    "loraplus_ratio": 1,
    "reading_rows": 0,
    "reading_chars": 0,
    "fresh_rehearsal": 0,
    "decoys": 0,
    "tool_kl": False,
    "on_policy": False,
    "question_loss": False,
}
"""For each key that was added later, the value that trains as if the key did not exist.

That value is left out of a run's name, so a new key with a row here orphans no stored run.
Never change a row. The schema's defaults are no part of a name, and are free to change.
"""
DATA_FILES: dict[str, tuple[Path, str | None]] = {
    "rehearsal/fillers.yaml": (REHEARSAL / "fillers.yaml", None),
    "rehearsal/general.yaml": (REHEARSAL / "general.yaml", None),
    "rehearsal/systems.yaml": (REHEARSAL / "systems.yaml", None),
    "rehearsal/tools.yaml": (REHEARSAL / "tools.yaml", None),
    "rehearsal/unknown.yaml": (REHEARSAL / "unknown.yaml", None),
    "rehearsal/errands.yaml": (REHEARSAL / "tool_tasks.yaml", None),
    "rehearsal/subjects.yaml": (REHEARSAL / "subjects.yaml", None),
    "rehearsal/held_out.yaml": (REHEARSAL / "held_out.yaml", None),
    "rehearsal/schemas.yaml": (REHEARSAL / "schemas.yaml", "on_policy"),
    "rehearsal/reading.yaml": (REHEARSAL / "reading.yaml", "reading_rows"),
    "search/prompt.yaml": (PACKAGE / "search/prompt.yaml", "reading_rows"),
    "search/passages.yaml": (PACKAGE / "search/passages.yaml", "reading_chars"),
    "train/reading_passages.yaml": (PACKAGE / "train/reading_passages.yaml", "reading_chars"),
    "study/requests.yaml": (PACKAGE / "study/requests.yaml", "decoys"),
    "study/words.yaml": (PACKAGE / "study/words.yaml", "decoys"),
}
"""The files that shape an adapter, each with the `train` key that turns it on, if there is one.

The labels are part of a run's name, so they stay as they are when a file moves.
"""
CHAT_FORMAT = "chat format"
_JINJA_COMMENT = re.compile(r"(?:\s*\{#-|\{#).*?(?:-#\}\s*|#\})", re.DOTALL)


def trained_format(chat: ChatFormat) -> str:
    """A digest of the part of a chat format that training reads."""
    return digest(_JINJA_COMMENT.sub("", chat.jinja), chat.ends, chat.skips)


def training_data(settings: Train) -> dict[str, str]:
    """A digest of each data file that these settings use, by its label."""
    return {
        label: parsed_fingerprint(str(path))
        for label, (path, key) in DATA_FILES.items()
        if key is None or getattr(settings, key)
    }


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    recipe: dict[str, Any]
    """What run.json holds. Runs from before that file existed have less, or nothing."""

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def _sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.adapter.glob("*")}

    def is_finished(self) -> bool:
        """Whether the adapter is there, with none of its files lost or cut short."""
        recover(self.adapter)
        listed = (read_cached(self.folder / "files.json") or {}).get("sizes", {})
        sizes = self._sizes()
        has_weights = any(name.endswith(".safetensors") for name in sizes)
        return has_weights and listed.items() <= sizes.items()

    def save_recipe(self) -> None:
        write_json(self.folder / "run.json", self.recipe)

    def save_sizes(self) -> None:
        write_json(self.folder / "files.json", {"sizes": self._sizes()})

    @contextmanager
    def storing(self) -> Iterator[Path]:
        """Yield the folder to train into. An earlier adapter stays until the block succeeds."""
        with replacing(self.adapter) as scratch:
            yield scratch
        self.save_sizes()
        remove(self.checkpoints)


def find_run(
    row_files: Sequence[Path], base_identity: str, settings: Train, chat: ChatFormat
) -> StoredRun:
    """The run for this recipe, whether or not it has been started."""
    rows, keys = [file_digest(path) for path in row_files], settings.hyperparameters()
    data = training_data(settings) | {CHAT_FORMAT: trained_format(chat)}
    named = {key: value for key, value in keys.items() if (key, value) not in NEUTRAL.items()}
    name = digest(RECIPE_VERSION, rows, base_identity, named, data)
    recipe = {"rows": rows, "base": base_identity, "settings": keys, "data": data}
    return StoredRun(RUNS / name, recipe)


def stored_runs() -> list[StoredRun]:
    folders = sorted(RUNS.glob("[!.]*/"))
    return [StoredRun(folder, read_cached(folder / "run.json") or {}) for folder in folders]
