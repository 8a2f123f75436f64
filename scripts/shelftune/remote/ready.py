"""What the box must have, asked before a build starts."""

import shlex
from urllib.parse import urlsplit

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.address import without_password
from shelftune.ollama.placement import ollama_from_box
from shelftune.remote.link import Link

CONNECT = "import socket, sys; socket.create_connection((sys.argv[1], sys.argv[2]), 15)"


def check_box(config: Config) -> None:
    Link(config.ssh).run("command -v rsync || { echo rsync not found >&2; exit 1; }")


def check_ollama_from_box(config: Config) -> None:
    url = ollama_from_box(config) or ""
    parts = urlsplit(url)
    words = [config.ssh.python or "python3", "-Ic", CONNECT, str(parts.hostname), str(parts.port)]
    if Link(config.ssh).run(f"{shlex.join(words)} && echo yes || echo no") != "yes":
        raise UserError(
            f"{config.ssh.host} does not reach Ollama at {without_password(url)}. Set `ssh.ollama` "
            "to its address from there, as in http://127.0.0.1:11434, or to `none` to export on "
            "this machine and upload from here."
        )
