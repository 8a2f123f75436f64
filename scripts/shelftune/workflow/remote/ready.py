"""Checks of the box before a build starts. They install and send nothing."""

import json
import shlex
from pathlib import Path
from urllib.parse import urlsplit

from shelftune.config.model import Ssh
from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.address import without_password
from shelftune.ollama.placement import ollama_from_box
from shelftune.runtime import driver
from shelftune.workflow.remote.job import own_environment
from shelftune.workflow.remote.link import Link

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


def usable_gpu_on_box(ssh: Ssh) -> dict[str, str]:
    """The GPU that torch finds on the box, or that the driver reports if torch is not set up."""
    link = Link(ssh)
    if ssh.python:
        choice = f"set -- {shlex.quote(ssh.python)} -P"
    else:
        own = shlex.quote(str(link.absolute(ssh.folder) / own_environment(ssh)))
        choice = f"set -- python3 -IS; [ ! -e {own}/complete ] || set -- {own}/bin/python -P"
    source = shlex.quote(Path(driver.__file__).read_text("utf-8"))
    return dict(json.loads(link.run(f'{choice}\n"$@" -c {source} gpu')))
