"""Checkpoints of an unfinished run. If the newest is damaged, the one before it is used."""

import pickle
from pathlib import Path
from typing import Any

import torch

from shelftune.errors import UserError
from shelftune.runtime.files import replacing
from shelftune.runtime.progress import say

FORMAT_VERSION = 1


def _saved(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.pt"), reverse=True)


def save_checkpoint(folder: Path, step: int, state: dict[str, Any], keep: int) -> None:
    # Write through a Python file, so that a full disk raises OSError and not RuntimeError.
    with replacing(folder / f"step-{step:09}.pt") as scratch, scratch.open("wb") as file:
        torch.save({"format_version": FORMAT_VERSION, **state}, file)
    for old in _saved(folder)[keep:]:
        old.unlink()


def load_checkpoint(folder: Path) -> dict[str, Any] | None:
    for path in _saved(folder):
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            say(f"The checkpoint {path} is damaged, so it is skipped.")
            path.unlink()
            continue
        if state["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} is from a newer shelftune. Upgrade shelftune.")
        return state
    return None
