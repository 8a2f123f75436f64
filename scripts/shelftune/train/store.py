"""Adapters and checkpoints, kept by what they were made from.

A run resumes only on the same rows and recipe, and going back to an earlier config costs nothing.
"""

from collections.abc import Sequence
from pathlib import Path

from shelftune.config.model import Train
from shelftune.files import digest, file_digest
from shelftune.folders import STORE

RECIPE_VERSION = 1
"""Raise it only when a change to training is worth every user's retraining."""


def run_folder(row_files: Sequence[Path], base_identity: str, settings: Train) -> Path:
    rows = [file_digest(path) for path in row_files]
    return (
        STORE / "adapters" / digest(RECIPE_VERSION, rows, base_identity, settings.hyperparameters())
    )
