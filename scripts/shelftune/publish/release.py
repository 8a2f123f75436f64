"""Staging, verifying and promoting a model, so that its name always holds a good one."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from shelftune.errors import UserError
from shelftune.folders import STORE
from shelftune.models.dialect import DIALECTS, standardized
from shelftune.models.gguf.file import ARCHITECTURE, read_gguf, write_gguf
from shelftune.ollama.address import side_tag
from shelftune.ollama.client import Client, Refusal
from shelftune.ollama.modelfile import contents
from shelftune.publish.definition import Definition, has_stamp
from shelftune.publish.owner import belongs_elsewhere, rolled_back_tag
from shelftune.runtime.files import link_or_copy, replacing, scratch_beside
from shelftune.runtime.progress import say

VERIFIED = STORE / "verified"
Upload = Callable[[Client, Path], str]
"""Gets a file's weights into the server, and returns their digest there."""


def check_server(ollama: Client, name: str, overwrite: bool) -> None:
    """Stop unless this server can verify a model, and `name` is ours to replace."""
    ollama.check_version()
    if overwrite or not (shown := ollama.show(name)):
        return
    if not has_stamp(name, shown):
        raise UserError(
            f"Ollama already has a model {name} that shelftune did not create. Choose another "
            "`name`, or set `ollama.overwrite: true` to replace it."
        )
    if belongs_elsewhere(ollama, name):
        raise UserError(
            f"Ollama's model {name} belongs to another working folder. Choose another `name` in "
            "config.yaml, or set `ollama.overwrite: true` for one build to take the model over."
        )


def upload_gguf(ollama: Client, gguf: Path) -> str:
    """Upload a GGUF, with llama.cpp's names if the server refuses those of Ollama's library."""
    if ollama.rewrites_uploads():
        metadata, tensors = read_gguf(gguf)
        if metadata[ARCHITECTURE].value in DIALECTS:
            metadata, tensors = standardized(metadata, tensors)
            with scratch_beside(gguf) as renamed:
                write_gguf(renamed, metadata, list(tensors.values()))
                return ollama.upload(renamed)
    return ollama.upload(gguf)


def _drop_upload(ollama: Client, name: str, staging: str, blob: str) -> None:
    """Free the original upload, which a server that rewrites GGUFs leaves on its disk.

    Ollama deletes a blob only with a model, so attach it to a temporary one as its draft file.
    """
    holder = side_tag(name, "upload")
    try:
        ollama.create(holder, draft_files={"upload.gguf": blob}, **{"from": staging})
        ollama.delete(holder)
    except Refusal as refusal:
        say(f"Ollama keeps a spare copy of the model until it is restarted: {refusal.reason}")


@contextmanager
def staged(
    ollama: Client,
    definition: Definition,
    gguf: Path,
    upload: Upload = upload_gguf,
    role: str = "staging",
) -> Iterator[str]:
    """Serve the model under a side tag for the length of the block."""
    staging = side_tag(definition.name, role)
    ollama.delete(staging)
    try:
        ollama.create(staging, **definition.request(blob := upload(ollama, gguf)))
        if ollama.rewrites_uploads():
            _drop_upload(ollama, definition.name, staging, blob)
        yield staging
    finally:
        with suppress(UserError):  # If the server is gone, the next run clears the tag.
            ollama.delete(staging)


def replaces(ollama: Client, staging: str, name: str) -> bool:
    """Whether `name` holds a model that differs from the staged one, in more than its sampling."""
    shown = ollama.show_original(name)
    return shown is not None and contents(shown) != contents(ollama.show_original(staging) or {})


def promote(ollama: Client, staging: str, name: str) -> None:
    """Give the staged model its name, and keep the model that it replaces. Ends any rollback."""
    if replaces(ollama, staging, name):
        # Copying over a tag would leave its weights on the server's disk.
        ollama.delete(previous := side_tag(name, "previous"))
        ollama.copy(name, previous)
    ollama.copy(staging, name)
    ollama.delete(side_tag(name, "rolled-back"))


def release(ollama: Client, staging: str, name: str) -> dict[str, Any]:
    """Promote the staged model, unless the user rolled it back. Returns the marker's values."""
    rejected = rolled_back_tag(ollama, name)
    stays_back = rejected and not replaces(ollama, staging, rejected)
    if rejected and stays_back:
        ollama.copy(staging, rejected)
    else:
        promote(ollama, staging, name)
    previous = side_tag(name, "previous")
    return {
        "model": name,
        "digest": ollama.digest_of(staging),
        "previous": previous if ollama.digest_of(previous) else None,
        "rolled_back": bool(stays_back),
    }


def tag_of(ollama: Client, name: str, digest: str) -> str | None:
    """The tag that holds a published build: its name, or a side tag after a rollback."""
    tags = (name, side_tag(name, "rolled-back"))
    return next((tag for tag in tags if ollama.digest_of(tag) == digest), None)


def keep_verified(results: Sequence[Path]) -> None:
    """Keep the files of a model that passed, as Snakemake deletes a result before it is remade.

    These hard links cost no disk until then, and keep the files if that build fails.
    """
    with replacing(VERIFIED) as scratch:
        scratch.mkdir()
        for path in results:
            if path.is_dir():
                shutil.copytree(path, scratch / path.name, copy_function=link_or_copy)
            else:
                link_or_copy(path, scratch / path.name)
