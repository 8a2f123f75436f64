"""Whether the export and publishing run on the box, beside its weights and its Ollama."""

import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.address import named_url


@cache
def _host_names(host: str, ssh_config: str | None) -> set[str]:
    """As the config spells it, and as the SSH config does. `ssh -G` connects to nothing."""
    names = {host.rpartition("@")[2].lower()}
    flags = ["-F", str(Path(ssh_config).expanduser())] if ssh_config else []
    with suppress(OSError):
        shown = subprocess.run(["ssh", "-G", *flags, host], capture_output=True, text=True).stdout
        names |= set(re.findall(r"^hostname (.+)$", shown.lower(), re.MULTILINE))
    return names


def ollama_from_box(config: Config) -> str | None:
    """The address at which the box reaches the build's Ollama, if that is on the box."""
    ssh, url = config.ssh, named_url(config.ollama.host)
    if not ssh.host or ssh.ollama == "none":
        return None
    if ssh.ollama == "auto":
        return url if url and urlsplit(url).hostname in _host_names(ssh.host, ssh.config) else None
    if not url:
        raise UserError(
            "`ssh.ollama` says how the box reaches Ollama. Set `ollama.host` to the address at "
            "which this machine reaches the same server."
        )
    return named_url(ssh.ollama)


def publishes_on_box(config: Config) -> bool:
    """A GGUF that is named as the base is compared with the trained one here, so it is here."""
    return bool(ollama_from_box(config)) and not (config.base.gguf or config.base.ollama)
