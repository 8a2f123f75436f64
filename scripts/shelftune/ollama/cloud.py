"""Refusing the models whose requests Ollama forwards to its cloud."""

from collections.abc import Mapping
from typing import Any

from shelftune.config.schema import is_cloud_name
from shelftune.errors import UserError


class CloudModel(UserError):
    def __init__(self, model: str, destination: str) -> None:
        super().__init__(
            f"{model.strip()} is a cloud model: Ollama would send your books to {destination}. "
            "Name a model that runs on your own machine; `ollama list` shows them with a size."
        )


def refuse_cloud(model: str, described: Mapping[str, Any] | None = None) -> None:
    """`described` is the server's record of the model, which reveals a renamed cloud model."""
    if is_cloud_name(model):
        raise CloudModel(model, "ollama.com")
    if described and described.get("remote_host"):
        raise CloudModel(model, described["remote_host"])
