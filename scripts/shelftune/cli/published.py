"""The model that this folder last published."""

from shelftune.config.layers import load_config
from shelftune.ollama.placement import Host, OnBox, host_name, names_box, ollama_host
from shelftune.publish.owner import this_folder


def published() -> tuple[str, Host]:
    """The model's name and server, as the last build had them: they may have come from a flag."""
    config, built = load_config({}), this_folder()
    host = ollama_host(config)
    if isinstance(host, OnBox):
        on_box = built.host and (built.host.startswith("ssh://") or names_box(host.ssh, built.host))
        host = built.host if built.model and not on_box else host
    elif built.host and built.host != host_name(host) and not built.host.startswith("ssh://"):
        host = built.host
    return built.model or config.name, host
