"""Staging, verifying and promoting a model, so that its name always holds a good one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shelftune.errors import UserError
from shelftune.export.dialect import standardized
from shelftune.files import scratch_beside
from shelftune.gguf.file import ARCHITECTURE, read_gguf, write_gguf
from shelftune.models.families import DIALECTS
from shelftune.ollama.address import side_tag
from shelftune.ollama.client import Client, Refusal
from shelftune.progress import say
from shelftune.publish.definition import Definition, is_ours

Upload = Callable[[Client, Path], str]
"""Gets a file's weights into the server, and returns their digest there."""


def check_server(ollama: Client, name: str, overwrite: bool) -> None:
    """Stop unless this server can verify a model, and `name` is ours to replace."""
    ollama.check_version()
    shown = ollama.show(name)
    if shown and not overwrite and not is_ours(name, shown):
        raise UserError(
            f"Ollama already has a model {name} that shelftune did not create. Choose another "
            "`name`, or set `ollama.overwrite: true` to replace it."
        )


def upload_gguf(ollama: Client, gguf: Path) -> str:
    """A base from Ollama's library is sent under llama.cpp's names, where its own are refused."""
    if ollama.rewrites_uploads():
        metadata, tensors = read_gguf(gguf)
        if metadata[ARCHITECTURE].value in DIALECTS:
            metadata, tensors = standardized(metadata, tensors)
            with scratch_beside(gguf) as renamed:
                write_gguf(renamed, metadata, list(tensors.values()))
                return ollama.upload(renamed)
    return ollama.upload(gguf)


def _drop_upload(ollama: Client, name: str, staging: str, blob: str) -> None:
    """A server that has rewritten an upload keeps it too, in no model, and no request deletes it.

    Deleting a model does, with each blob that no other has. A draft's blob is not rewritten.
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


def promote(ollama: Client, staging: str, name: str) -> str | None:
    """Give the staged model its name. Returns the tag that holds the build before, if any."""
    previous = side_tag(name, "previous")
    if ollama.digest_of(name) not in (None, ollama.digest_of(staging)):
        # Copying over a tag would leave its weights on the server's disk.
        ollama.delete(previous)
        ollama.copy(name, previous)
    ollama.copy(staging, name)
    return previous if ollama.digest_of(previous) else None
