"""The GGUF that the user names as the base: a file, or the blob of a model in Ollama."""

import json
import re
from pathlib import Path
from typing import Any

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.models.record import Inherited
from shelftune.ollama.address import is_loopback
from shelftune.ollama.client import Reply
from shelftune.ollama.server import connect
from shelftune.progress import say
from shelftune.remote.link import Link


def _command(modelfile: str, name: str) -> list[str]:
    """Ollama shows some things only inside a Modelfile."""
    outside_texts = "".join(modelfile.split('"""')[::2])
    return re.findall(rf"^{name} (.+)$", outside_texts, re.MULTILINE)


def _inherited(name: str, shown: Reply) -> Inherited:
    parameters: dict[str, Any] = {}
    for key, text in re.findall(r"^(\w+)\s+(.+)$", shown.get("parameters", ""), re.MULTILINE):
        value = json.loads(text)
        parameters[key] = [*parameters.get(key, []), value] if key == "stop" else value
    if "tools" not in shown.get("capabilities", []):
        say(f"The template of {name} has no tools, so shelftune's own is used.")
        parameters.pop("stop", None)
        return Inherited(parameters)
    renderer, parser = (
        next(iter(_command(shown["modelfile"], key)), None) for key in ("RENDERER", "PARSER")
    )
    return Inherited(parameters, shown.get("template"), renderer, parser)


def _from_ollama(config: Config, name: str) -> tuple[Path, Inherited]:
    with connect(config.ollama.host) as ollama:
        shown = ollama.show(name)
    if shown is None:
        raise UserError(f"Ollama at {ollama.url} has no {name}. Get it with: ollama pull {name}")
    path = Path(_command(shown["modelfile"], "FROM")[0])
    if config.ssh.host:
        path = Link(config.ssh).blob(path)
    elif not (is_loopback(ollama.url) and path.is_file()):
        raise UserError(
            f"`base.ollama` is {name}, but its weights, {path}, are on the server {ollama.url}, "
            "and Ollama does not hand them out. Choose:\n"
            "  - set `ssh.host`, and they are fetched over SSH (docs/ssh.md);\n"
            "  - copy that file here, and name it in `base.gguf`;\n"
            "  - remove `base.ollama`, and `base.model` is converted."
        )
    return path, _inherited(name, shown)


def find_gguf(config: Config) -> tuple[Path | None, Inherited]:
    if config.base.ollama:
        return _from_ollama(config, config.base.ollama)
    if not config.base.gguf:
        return None, Inherited()
    path = Path(config.base.gguf).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"`base.gguf` is {path}, which is no file. Mend the path.")
    if path.parent == Path("results").resolve():
        raise UserError(
            f"`base.gguf` is {path}, where a build would replace it. Move it elsewhere."
        )
    return path, Inherited()
