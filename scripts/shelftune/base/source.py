"""Getting a model's files, and finding the same files again in a later stage."""

from collections.abc import Callable
from pathlib import Path

from shelftune.base.checkpoint import Checkpoint
from shelftune.base.identity import SETTINGS_FILES, WEIGHT_FILES, local_folder, model_identity
from shelftune.errors import UserError
from shelftune.files import read_json, write_json


def fetch_model(
    model: str,
    revision: str | None,
    key: str,
    check: Callable[[Checkpoint], object] = lambda _: None,
) -> Checkpoint:
    """A folder or hub model, named by config `key`. `check` may refuse it before weights come."""
    if folder := local_folder(model):
        found = Checkpoint(str(folder), folder, model_identity(model))
    else:
        from shelftune.hub import cached_snapshot, download_snapshot

        folder = cached_snapshot(model, revision, SETTINGS_FILES + WEIGHT_FILES)
        if folder is None or not Checkpoint(model, folder, "").is_complete():
            folder = download_snapshot(model, revision, SETTINGS_FILES, key)
            check(Checkpoint(model, folder, ""))
            folder = download_snapshot(model, revision, SETTINGS_FILES + WEIGHT_FILES, key)
        found = Checkpoint(model, folder, folder.name)
    if not found.is_complete():
        raise UserError(
            f"`{key}` is {model}, which lacks config.json, tokenizer.json or its safetensors "
            "weights. Name a model saved in the Hugging Face layout."
        )
    check(found)
    return found


def record_model(path: Path, model: Checkpoint) -> None:
    write_json(path, {"model": model.name, "identity": model.identity, "folder": str(model.folder)})


def open_model(path: Path) -> Checkpoint:
    """The model that `record_model` wrote down, fetched again if the hub's cache has lost it."""
    record = read_json(path)
    found = Checkpoint(record["model"], Path(record["folder"]), record["identity"])
    if found.is_complete():
        return found
    if Path(found.name).is_absolute():
        raise UserError(f"{found.name} has moved. Delete {path} and run again.")
    return fetch_model(found.name, found.identity, "base.model")
