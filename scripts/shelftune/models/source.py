"""Identifying a model, getting its files, and finding the same files again in a later stage."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.models.chat.format import FILE as CHAT_FORMAT
from shelftune.models.checkpoint import Checkpoint
from shelftune.models.safetensors_file import stored_tensors
from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import digest, read_json, write_json
from shelftune.runtime.progress import say

SETTINGS_FILES = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja"]
SETTINGS_FILES += [CHAT_FORMAT]
WEIGHT_FILES = ["model*.safetensors", "model.safetensors.index.json"]


def local_folder(model: str) -> Path | None:
    folder = Path(model).expanduser()
    return folder.resolve() if folder.is_dir() else None


def model_files(folder: Path) -> list[Path]:
    return sorted(path for name in SETTINGS_FILES + WEIGHT_FILES for path in folder.glob(name))


def model_identity(model: str, revision: str | None = None) -> str:
    """A hub model is known by its name and revision, a folder or a file by its contents."""
    if (file := Path(model).expanduser()).is_file():
        return digest(remembered_digests([file], f"model-{digest(str(file.resolve()))}")[file])
    folder = local_folder(model)
    if folder is None:
        return f"{model}@{revision or 'main'}"
    # The stored chat format has the same Jinja as chat_template.jinja, which is counted.
    files = [path for path in model_files(folder) if path.name != CHAT_FORMAT]
    found = remembered_digests(files, f"model-{digest(str(folder))}")
    return digest([(path.name, sha) for path, sha in found.items()])


def _incomplete(model: str, key: str) -> UserError:
    return UserError(
        f"`{key}` is {model}, which lacks config.json, tokenizer.json or its safetensors "
        "weights. Name a model saved in the Hugging Face layout."
    )


def _downloaded(model: str, revision: str | None, patterns: list[str], key: str) -> Checkpoint:
    from shelftune.models import hub

    folder = hub.download_snapshot(model, revision, patterns, key)
    return Checkpoint(model, folder, folder.name)


def model_settings(model: str, revision: str | None, key: str) -> Checkpoint:
    """A folder or hub model, named by config `key`. Its weights may not be downloaded yet."""
    from shelftune.models import hub  # Slow to import, and a dry run does not need it.

    if folder := local_folder(model):
        found = Checkpoint(str(folder), folder, "")
    else:
        folder = hub.cached_snapshot(model, revision, SETTINGS_FILES + WEIGHT_FILES)
        if folder and (cached := Checkpoint(model, folder, folder.name)).is_complete():
            return cached
        found = _downloaded(model, revision, SETTINGS_FILES, key)
    if not found.config:
        raise _incomplete(model, key)
    return found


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


def with_weights(found: Checkpoint, key: str) -> Checkpoint:
    """Complete a model from `model_settings`."""
    if not found.identity:
        found = replace(found, identity=model_identity(found.name))
    elif not _is_whole(found):
        found = _downloaded(found.name, found.identity, SETTINGS_FILES + WEIGHT_FILES, key)
    if not found.is_complete():
        raise _incomplete(found.name, key)
    return found


def fetch_model(model: str, revision: str | None, key: str) -> Checkpoint:
    return with_weights(model_settings(model, revision, key), key)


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
