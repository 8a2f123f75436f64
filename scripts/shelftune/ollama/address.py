"""Addresses of servers and names of models, read as Ollama's own command reads them."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from shelftune.errors import UserError

DEFAULT_PORT = 11434
LOCAL_URL = f"http://127.0.0.1:{DEFAULT_PORT}"


def named_url(host: str | None) -> str | None:
    """The server that `ollama.host` or else OLLAMA_HOST names, or None."""
    text = (host or os.environ.get("OLLAMA_HOST", "")).strip(" \"'")
    if not text:
        return None
    # An IPv6 address with no port needs no brackets, as in OLLAMA_HOST=::
    bracketed = re.sub(r"(^|(?<=://))([\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)(?=/|$)", r"[\2]", text)
    try:
        parts = urlsplit(bracketed if "://" in text else f"//{bracketed}")
        port = parts.port or {"": DEFAULT_PORT, "http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError) as error:
        raise UserError(
            f"{text} is not a valid address. Set `ollama.host` or OLLAMA_HOST as in http://gpu-box:11434."
        ) from error
    name = parts.hostname or "127.0.0.1"
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name, name)
    user, at, _ = parts.netloc.rpartition("@")
    name = f"[{name}]" if ":" in name else name
    return f"{parts.scheme or 'http'}://{user}{at}{name}:{port}{parts.path.rstrip('/')}"


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def is_loopback(url: str) -> bool:
    try:
        name = urlsplit(url).hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def with_tag(model: str) -> str:
    return model if ":" in model else f"{model}:latest"


def side_tag(model: str, role: str) -> str:
    """A tag of the model for shelftune's use, such as NAME:shelftune-staging."""
    name, tag = with_tag(model).split(":")
    return f"{name}:{'' if tag == 'latest' else f'{tag}-'}shelftune-{role}"
