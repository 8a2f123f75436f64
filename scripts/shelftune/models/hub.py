"""Downloads from the Hugging Face hub, with progress and plain errors."""

import io
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors
from tqdm import tqdm

from shelftune.errors import UserError
from shelftune.runtime.progress import progress


def cached_snapshot(model: str, revision: str | None, patterns: list[str]) -> Path | None:
    """The model's folder in the hub's cache, without touching the network. It may be partial."""
    try:
        folder = huggingface_hub.snapshot_download(
            model, revision=revision, allow_patterns=patterns, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    return Path(folder)


def download_snapshot(model: str, revision: str | None, patterns: list[str], key: str) -> Path:
    """Download the model's files that match `patterns`. Errors name the config `key`."""
    with progress(f"Downloading {model}", unit="bytes") as task:

        class Relay(tqdm):  # type: ignore[misc]
            def __init__(self, *args: Any, **options: Any) -> None:
                options.pop("name", None)
                super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

            def update(self, n: float | None = 1) -> None:
                super().update(n)
                if self.unit == "B" and self.n > task.done_now:
                    task.total, task.done_now = self.total or None, self.n

        try:
            folder = huggingface_hub.snapshot_download(
                model, revision=revision, allow_patterns=patterns, tqdm_class=Relay
            )
        except errors.GatedRepoError as error:
            raise UserError(
                f"{model} is gated. Accept its licence at https://huggingface.co/{model}, "
                "then log in with `hf auth login`."
            ) from error
        except errors.RevisionNotFoundError as error:
            raise UserError(f"{model} has no revision {revision}. Fix or remove it.") from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise UserError(
                f"`{key}` is {model}, which is neither a folder nor a model on the hub. Check the "
                "spelling, and for a private model log in with `hf auth login`."
            ) from error
        except Exception as error:  # The hub client lets its transports' own errors through.
            raise UserError(
                f"Could not download {model} (`{key}`): {str(error).strip().splitlines()[0]}\n"
                "Check the name and the network, and for a gated model log in with "
                "`hf auth login`. Then run again; finished files are kept."
            ) from error
    return Path(folder)
