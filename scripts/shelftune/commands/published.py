"""The model that this folder last published."""

from shelftune.config.layers import load_config
from shelftune.files import read_cached
from shelftune.ollama.address import named_url, without_password
from shelftune.workflow.served import MARKER


def published() -> tuple[str, str | None]:
    """Its name and server. The last build says which, since they may have come from a flag."""
    config, built = load_config({}), read_cached(MARKER) or {}
    host = named_url(config.ollama.host)
    if built.get("host") and (not host or without_password(host) != built["host"]):
        host = built["host"]
    return built.get("model") or config.name, host
