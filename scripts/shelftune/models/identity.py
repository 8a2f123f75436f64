"""Telling one base from another without loading or downloading it."""

from pathlib import Path

from shelftune.runtime.digests import remembered_digests
from shelftune.runtime.files import digest

SETTINGS_FILES = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja"]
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
    found = remembered_digests(model_files(folder), f"model-{digest(str(folder))}")
    return digest([(path.name, sha) for path, sha in found.items()])
