"""The GGUF that the user names as the base: a file, or the blob of a model in Ollama."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.record import Inherited
from shelftune.ollama.address import is_loopback
from shelftune.ollama.client import Reply
from shelftune.ollama.modelfile import argument, serves_jinja
from shelftune.ollama.placement import ollama_host
from shelftune.ollama.server import connect
from shelftune.ollama.store import is_barred, path_here
from shelftune.runtime.progress import say

FetchBlob = Callable[[Path], Path]
"""Copies a blob from the GPU box, and returns its path here."""


def _inherited(name: str, shown: Reply) -> Inherited:
    parameters: dict[str, Any] = {}
    for key, text in re.findall(r"^(\w+)\s+(.+)$", shown.get("parameters", ""), re.MULTILINE):
        value = json.loads(text)
        parameters[key] = [*parameters.get(key, []), value] if key == "stop" else value
    if (jinja := serves_jinja(shown)) or "tools" not in shown.get("capabilities", []):
        fault = "is its GGUF's Jinja, not a Go template" if jinja else "has no tools"
        say(f"The template of {name} {fault}, so shelftune's own is used.")
        parameters.pop("stop", None)
        return Inherited(parameters)
    built_ins = argument(shown, "RENDERER"), argument(shown, "PARSER")
    return Inherited(parameters, shown.get("template"), *built_ins)


def _from_ollama(config: Config, name: str, fetch_blob: FetchBlob | None) -> tuple[Path, Inherited]:
    with connect(ollama_host(config)) as ollama:
        shown = ollama.show(name)
    if shown is None:
        raise UserError(f"Ollama at {ollama.url} has no {name}. Get it with: ollama pull {name}")
    reported = argument(shown, "FROM") or ""
    path = path_here(reported)
    if fetch_blob:
        path = fetch_blob(Path(reported))
    elif is_loopback(ollama.url) and is_barred(path):
        raise UserError(
            f"`base.ollama` is {name}, but its weights, {path}, belong to the user that runs "
            "Ollama's service. Join its group (`sudo usermod -aG ollama $USER`) and log in again, "
            "or copy that file and name it in `base.gguf`."
        )
    elif not (is_loopback(ollama.url) and path.is_file()):
        raise UserError(
            f"`base.ollama` is {name}, but its weights, {path}, are on the server {ollama.url}, "
            "and Ollama cannot send them. Choose:\n"
            "  - set `ssh.host`, and they are fetched over SSH (docs/ssh.md);\n"
            "  - copy that file here, and name it in `base.gguf`;\n"
            "  - remove `base.ollama`, and `base.model` is converted."
        )
    return path, _inherited(name, shown)


def find_gguf(config: Config, fetch_blob: FetchBlob | None = None) -> tuple[Path | None, Inherited]:
    if config.base.ollama:
        return _from_ollama(config, config.base.ollama, fetch_blob)
    if not config.base.gguf:
        return None, Inherited()
    path = Path(config.base.gguf).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"`base.gguf` is {path}, which is not a file. Fix the path.")
    if path.parent == Path("results").resolve():
        raise UserError(
            f"`base.gguf` is {path}, where a build would replace it. Move it elsewhere."
        )
    return path, Inherited()
