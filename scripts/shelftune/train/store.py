"""Adapters and checkpoints, kept by what they were made from.

A run resumes only on the same rows, hyperparameters and data files, and going back to an earlier
config costs nothing.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from shelftune.chat.format import FILE as CHAT_FILE
from shelftune.chat.format import ChatFormat
from shelftune.config.layers import read_preset
from shelftune.config.model import Train
from shelftune.digests import parsed_fingerprint
from shelftune.files import digest, file_digest, read_cached, recover, remove, replacing, write_json
from shelftune.folders import STORE

RECIPE_VERSION = 1
"""Raise it only when a change to training's code is worth every user's retraining."""
DATA_FILES: dict[str, str | None] = {
    "rehearsal/fillers.yaml": None,
    "rehearsal/general.yaml": None,
    "rehearsal/systems.yaml": None,
    "rehearsal/tools.yaml": None,
    "rehearsal/unknown.yaml": None,
    "rehearsal/reading.yaml": "reading_rows",
    "search/prompt.yaml": "reading_rows",
    "rehearsal/errands.yaml": "fresh_rehearsal",
    "rehearsal/subjects.yaml": "fresh_rehearsal",
    "rehearsal/held_out.yaml": "fresh_rehearsal",
    "study/requests.yaml": "decoys",
    "study/words.yaml": "decoys",
}
"""The files that shape an adapter: always, or only while the `train` key beside them is not 0."""
CHAT_FORMAT = "chat format"
_JINJA_COMMENT = re.compile(r"(?:\s*\{#-|\{#).*?(?:-#\}\s*|#\})", re.DOTALL)


@cache
def first_release() -> dict[str, Any]:
    return dict(yaml.safe_load(Path(__file__).with_name("first_release.yaml").read_text("utf-8")))


def trained_format(chat: ChatFormat) -> str:
    """A digest of the part of a chat format that training reads."""
    return digest(_JINJA_COMMENT.sub("", chat.jinja), chat.ends, chat.skips)


def training_data(settings: Train) -> dict[str, str]:
    keys = settings.hyperparameters()
    used = [name for name, key in DATA_FILES.items() if key is None or keys.get(key)]
    return {name: parsed_fingerprint(name) for name in used}


def _folder(
    rows: Sequence[str], base_identity: str, settings: Train, data: Mapping[str, str] | None
) -> Path:
    defaults = Train().hyperparameters()
    keys = {
        key: value
        for key, value in settings.hyperparameters().items()
        if key in first_release()["hyperparameters"] or value != defaults[key]
    }
    parts = [RECIPE_VERSION, rows, base_identity, keys, *([data] if data else [])]
    return STORE / "adapters" / digest(*parts)


def run_folder(
    row_files: Sequence[Path],
    base_identity: str,
    settings: Train,
    data: Mapping[str, str] | None = None,
) -> Path:
    """Without `data`, it is the folder as the first release named it."""
    return _folder([file_digest(path) for path in row_files], base_identity, settings, data)


def first_release_keys(
    row_files: Sequence[Path], base_identity: str, settings: Train, preset: str
) -> dict[str, Any] | None:
    """Those of a stored run that the first release made from the same config.

    A key that has the value of today's preset was either set by the user, or had that release's.
    """
    now = read_preset(preset).get("train", {})
    then = Train().hyperparameters() | first_release()["presets"].get(preset, {})
    choices = {
        key: [value, then[key]] if now.get(key) == value != then[key] else [value]
        for key, value in settings.hyperparameters().items()
        if key in first_release()["hyperparameters"]
    }
    rows = [file_digest(path) for path in row_files]
    for values in product(*choices.values()):
        keys = dict(zip(choices, values, strict=True))
        if _folder(rows, base_identity, Train(**keys), None).exists():
            return keys
    return None


@dataclass(frozen=True)
class StoredRun:
    folder: Path

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    def _sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.adapter.glob("*")}

    def is_finished(self) -> bool:
        """With each of its files whole. The first release kept no list of them."""
        recover(self.adapter)
        listed = (read_cached(self.folder / "files.json") or {}).get("sizes", {})
        sizes = self._sizes()
        has_weights = any(name.endswith(".safetensors") for name in sizes)
        return has_weights and listed.items() <= sizes.items()

    @contextmanager
    def storing(self) -> Iterator[Path]:
        """Yield the folder to train into. An adapter that is here stays until that is done."""
        with replacing(self.adapter) as scratch:
            yield scratch
        write_json(self.folder / "files.json", {"sizes": self._sizes()})
        remove(self.checkpoints)


def find_run(
    row_files: Sequence[Path], base_identity: str, settings: Train, chat: ChatFormat
) -> StoredRun:
    """A run of the first release is found under its own name, while its data files are ours."""
    data = training_data(settings) | {CHAT_FORMAT: trained_format(chat)}
    first = StoredRun(run_folder(row_files, base_identity, settings))
    same_data = all(found in first_release().get(name, ()) for name, found in data.items())
    if same_data and first.folder.exists():
        saved = (first.adapter / CHAT_FILE).exists() and ChatFormat.load(first.adapter)
        if not saved or trained_format(saved) == data[CHAT_FORMAT]:
            return first
    return StoredRun(run_folder(row_files, base_identity, settings, data))
