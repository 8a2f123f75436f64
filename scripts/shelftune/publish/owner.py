"""A working folder's id, and which models in Ollama belong to that folder."""

import socket
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from shelftune.folders import STORE
from shelftune.ollama.address import side_tag
from shelftune.ollama.client import Client
from shelftune.publish.definition import folder_of, has_stamp
from shelftune.runtime.files import digest, read_cached, write_json

MARKER = Path("results/ollama.created")
RECORD = STORE / "folder.json"
PUBLISHED_KEYS = ("model", "host", "digest", "rolled_back")


class FolderRecord(BaseModel):
    """The id, and the last model published. The marker holds a second copy, in case of loss."""

    folder: str | None = None
    path: str = "."
    model: str | None = None
    host: str | None = None
    digest: str | None = None
    rolled_back: bool = False


def _stored(path: Path) -> FolderRecord:
    return FolderRecord(**(read_cached(path / RECORD) or read_cached(path / MARKER) or {}))


def this_folder() -> FolderRecord:
    """A moved folder keeps its id. A copy has none while the original is still in its place."""
    record = _stored(Path())
    home = Path(record.path)
    with suppress(OSError):
        if not home.samefile(".") and _stored(home).folder == record.folder:
            record.folder = None
    return record


def claim_folder(**published: object) -> FolderRecord:
    """Give this folder an id if it has none, and record any news of its model."""
    record = this_folder().model_copy(update=published)
    if not record.folder:
        # A folder that was built before ids existed keeps the name that it has on the GPU box.
        older = record.path == "." and (record.digest or (STORE / "history.json").exists())
        seed = (socket.gethostname(), str(Path.cwd())) if older else (uuid.uuid4().hex,)
        record.folder = digest(*seed)
    record.path = str(Path.cwd())
    write_json(RECORD, record.model_dump())
    return record


def _made_here(ollama: Client, name: str, tag: str) -> bool:
    """A model without an id belongs to the folder that recorded its digest."""
    shown, record = ollama.show(tag), this_folder()
    if not shown or not has_stamp(name, shown):
        return False
    owner = folder_of(shown)
    return owner == record.folder if owner else ollama.digest_of(tag) == record.digest


def rolled_back_tag(ollama: Client, name: str) -> str | None:
    """The tag that holds this folder's newest build, while a rollback is in force."""
    tag = side_tag(name, "rolled-back")
    differs = ollama.digest_of(name) not in (None, ollama.digest_of(tag))
    return tag if differs and _made_here(ollama, name, tag) else None


def belongs_elsewhere(ollama: Client, name: str) -> bool:
    """Whether another folder published the model that Ollama serves as `name`."""
    shown = ollama.show(name)
    if not shown or not has_stamp(name, shown) or _made_here(ollama, name, name):
        return False
    return bool(folder_of(shown)) or not rolled_back_tag(ollama, name)


def write_marker(path: Path, published: Mapping[str, Any]) -> None:
    record = claim_folder(**{key: published[key] for key in PUBLISHED_KEYS})
    write_json(path, {**published, **record.model_dump()})


def status(record: FolderRecord) -> str:
    if not record.rolled_back:
        return f"{record.model} is in Ollama and passed its checks."
    return (
        f"{record.model} is rolled back, so Ollama serves its previous version. results/ describes "
        f"{side_tag(str(record.model), 'rolled-back')}; `shelftune rollback` serves that again."
    )
