"""Getting a model's files, and finding the same files again in a later stage."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.identity import SETTINGS_FILES, WEIGHT_FILES, local_folder, model_identity
from shelftune.models.safetensors_file import stored_tensors
from shelftune.runtime.files import read_json, write_json
from shelftune.runtime.progress import say

Check = Callable[[Checkpoint], object]


def model_settings(model: str, revision: str | None, key: str) -> Checkpoint:
    """A model's settings and tokenizer. Its weights may not be downloaded yet."""
    if folder := local_folder(model):
        return Checkpoint(str(folder), folder, "")
    from shelftune.models.hub import cached_snapshot, download_snapshot

    folder = cached_snapshot(model, revision, SETTINGS_FILES + WEIGHT_FILES)
    if folder is None or not Checkpoint(model, folder, "").is_complete():
        folder = download_snapshot(model, revision, SETTINGS_FILES, key)
    return Checkpoint(model, folder, folder.name)


def _is_whole(model: Checkpoint) -> bool:
    """Whether a download is complete. A truncated file is deleted, so that it is fetched again."""
    for path in model.weight_files() if model.is_complete() else ():
        try:
            stored_tensors(path)
        except UserError:
            say(f"{path} is damaged, so it is downloaded again.")
            path.resolve().unlink()
            path.unlink(missing_ok=True)
    return model.is_complete()


def fetch_model(
    model: str, revision: str | None, key: str, check: Check = lambda _: None
) -> Checkpoint:
    """A folder or hub model, named by config `key`. `check` runs before weights are downloaded."""
    found = model_settings(model, revision, key)
    if found.config:
        check(found)
    if not found.identity:
        found = replace(found, identity=model_identity(model))
    elif not _is_whole(found):
        from shelftune.models.hub import download_snapshot

        folder = download_snapshot(model, revision, SETTINGS_FILES + WEIGHT_FILES, key)
        found = Checkpoint(model, folder, folder.name)
    if not found.is_complete():
        raise UserError(
            f"`{key}` is {model}, which lacks config.json, tokenizer.json or its safetensors "
            "weights. Name a model saved in the Hugging Face layout."
        )
    return found


def described(model: Checkpoint) -> dict[str, Any]:
    return {"model": model.name, "identity": model.identity, "folder": str(model.folder)}


def reopened(description: Mapping[str, Any], record: Path) -> Checkpoint:
    """A model that `record` describes, fetched again if the hub's cache has lost it."""
    found = Checkpoint(description["model"], Path(description["folder"]), description["identity"])
    if _is_whole(found) if is_from_hub(found) else found.is_complete():
        return found
    if not is_from_hub(found):
        raise UserError(f"{found.folder} has moved. Delete {record} and run again.")
    return fetch_model(found.name, found.identity, "base.model")


def is_from_hub(model: Checkpoint) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", model.identity))


def record_model(path: Path, model: Checkpoint) -> None:
    write_json(path, described(model))


def open_model(path: Path) -> Checkpoint:
    return reopened(read_json(path), path)
