"""Staging, verifying and promoting a model, so that its name always holds a good one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shelftune.errors import UserError
from shelftune.ollama.address import side_tag
from shelftune.ollama.client import Client
from shelftune.publish.definition import Definition, is_ours


def check_server(ollama: Client, name: str, overwrite: bool) -> None:
    """Stop unless this server can verify a model, and `name` is ours to replace."""
    ollama.check_version()
    shown = ollama.show(name)
    if shown and not overwrite and not is_ours(name, shown):
        raise UserError(
            f"Ollama already has a model {name} that shelftune did not create. Choose another "
            "`name`, or set `ollama.overwrite: true` to replace it."
        )


@contextmanager
def staged(ollama: Client, definition: Definition, gguf: Path) -> Iterator[str]:
    """Serve the model under a staging tag for the length of the block."""
    staging = side_tag(definition.name, "staging")
    ollama.delete(staging)
    try:
        ollama.create(staging, **definition.request(ollama.upload(gguf)))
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
