"""Which models an Ollama has, from its list or, if it is not running, from its store on disk.

Ollama 0.40 converts some models for llama.cpp when they are first loaded, and keeps the original.
It then lists the name once for each, and lists the converted one again as llamacpp:DIGEST.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from shelftune.ollama.address import with_tag
from shelftune.runtime.files import file_digest

INTERNAL_NAME = re.compile(r"llamacpp:[0-9a-f]{64}")
REGISTRIES = ("manifests-v2/ollama.com", "manifests/registry.ollama.ai")
"""Where a store keeps its manifests, in the order in which Ollama looks."""


def _original_first(runner: str | None, digest: str) -> tuple[bool, str]:
    """A model is known by its original's digest, so that a conversion does not look like a loss."""
    return runner != "ggml", digest.removeprefix("sha256:")


def distinct(listed: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """One entry of /api/tags for each name that a user knows, in the server's order."""
    twins: dict[str, list[dict[str, Any]]] = {}
    for entry in listed:
        if not INTERNAL_NAME.fullmatch(entry["name"]):
            twins.setdefault(entry["name"].lower(), []).append(entry)

    def order(entry: dict[str, Any]) -> tuple[bool, str]:
        return _original_first(entry.get("details", {}).get("runner"), entry.get("digest", ""))

    return [min(entries, key=order) for entries in twins.values()]


def _manifest_digest(path: Path) -> str:
    """A converted model's manifest is only a list of the original's and the conversion's."""
    with suppress(ValueError, KeyError):
        twins = json.loads(path.read_bytes())["manifests"]
        return min(_original_first(twin.get("runner"), twin["digest"]) for twin in twins)[1]
    return file_digest(path)


def stored_digest(store: Path, model: str) -> str | None:
    """The digest that a server on this store would list for the model."""
    name, tag = with_tag(model).lower().split(":")
    wanted = f"{name if '/' in name else f'library/{name}'}/{tag}"
    for registry in REGISTRIES:
        for path in (store / registry).glob("*/*/*"):
            # Ollama ignores letter case in names, and keeps the spelling that it saw first.
            if "/".join(path.parts[-3:]).lower() == wanted and path.is_file():
                return _manifest_digest(path)
    return None
