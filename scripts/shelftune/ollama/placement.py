"""Where a config's Ollama is: at a named address, on the GPU box, or on this machine."""

import re
import subprocess
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

from shelftune.config.model import Ssh
from shelftune.config.schema import Config
from shelftune.ollama.address import LOCAL_URL, named_url, without_password
from shelftune.ollama.tunnel import ssh_command


@dataclass(frozen=True)
class OnBox:
    """An Ollama that is reached through SSH. `url` is its address as the box sees it."""

    ssh: Ssh
    url: str


Host = str | OnBox | None
"""None is this machine's Ollama."""


def ollama_host(config: Config) -> Host:
    ssh, url = config.ssh, named_url(config.ollama.host)
    if url or not ssh.host or ssh.ollama == "none":
        return url
    return OnBox(ssh, (ssh.ollama != "auto" and named_url(ssh.ollama)) or LOCAL_URL)


def host_name(host: Host) -> str | None:
    """The server's name in records and messages. It holds no password and no tunnel's port."""
    if isinstance(host, OnBox):
        return f"ssh://{host.ssh.host}/{without_password(host.url).partition('://')[2]}"
    return host and without_password(host)


@cache
def names_box(ssh: Ssh, url: str) -> bool:
    """Whether the URL has the box's name in the config, or in the SSH config (`ssh -G`)."""
    host = str(ssh.host)
    shown = subprocess.run([*ssh_command(ssh), "-G", host], capture_output=True, text=True).stdout
    names = [host.rpartition("@")[2].lower(), *re.findall(r"(?m)^hostname (.+)$", shown.lower())]
    return urlsplit(url).hostname in names


def ollama_from_box(config: Config) -> str | None:
    """The address at which the box reaches the build's Ollama, if that is on the box."""
    ssh, host = config.ssh, ollama_host(config)
    if isinstance(host, OnBox):
        return host.url
    if not host or not ssh.host or ssh.ollama == "none":
        return None
    if ssh.ollama != "auto":
        return named_url(ssh.ollama)
    return host if names_box(ssh, host) else None


def publishes_on_box(config: Config) -> bool:
    """False if the base is a named GGUF, since the checks need that file on this machine."""
    return bool(ollama_from_box(config)) and not (config.base.gguf or config.base.ollama)
