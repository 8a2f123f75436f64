"""What the workflow asks of Ollama before any rule runs. It only reads."""

from contextlib import suppress
from pathlib import Path

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.files import read_cached
from shelftune.ollama.address import side_tag
from shelftune.progress import say

MARKER = Path("results/ollama.created")


def generation(config: Config) -> int:
    """A number that rises when Ollama has lost the published model, which makes publish stale."""
    marker = read_cached(MARKER)
    if marker is None:
        return 0
    from shelftune.ollama.server import served_digest

    try:
        lost = served_digest(config.ollama.host, marker["model"]) != marker["digest"]
    except UserError:
        say(f"Ollama does not answer, so it is not known whether it still has {marker['model']}.")
        lost = False
    return int(marker["generation"] + lost)


def check_running_server(config: Config) -> None:
    """Find a server that is down or a name that is taken now, and not after a night's training."""
    from shelftune.ollama.client import Client
    from shelftune.ollama.server import running_url
    from shelftune.publish.release import check_server

    if url := running_url(config.ollama.host):
        check_server(Client(url, 30), config.name, config.ollama.overwrite)


def unload_own_models(config: Config) -> None:
    """A model that the user has just chatted with would hold the card during training."""
    from shelftune.ollama.client import Client
    from shelftune.ollama.server import running_url

    if url := running_url(config.ollama.host):
        with suppress(UserError):  # Training does not need the server.
            Client(url, 30).unload_loaded([config.name, side_tag(config.name, "previous")])
