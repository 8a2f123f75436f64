"""What the workflow asks of Ollama before any rule runs."""

from contextlib import suppress

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.ollama.address import side_tag
from shelftune.ollama.placement import OnBox, ollama_host
from shelftune.ollama.server import connect, ollama_program, running_client, served_digest
from shelftune.publish.owner import MARKER, this_folder
from shelftune.publish.release import check_server
from shelftune.runtime.files import read_cached
from shelftune.runtime.progress import say


def generation(config: Config) -> int:
    """A number that rises when Ollama has lost the published model, which makes publish stale."""
    marker = read_cached(MARKER)
    if marker is None:
        return 0
    host, name = ollama_host(config), marker["model"]
    try:
        served = served_digest(host, name)
        rejected = served and served_digest(host, side_tag(name, "rolled-back"))
        lost = marker["digest"] not in (served, rejected)
    except UserError:
        say(f"Ollama does not answer, so it is not known whether it still has {name}.")
        lost = False
    return int(marker["generation"] + lost)


def check_ollama(config: Config) -> None:
    """Find a server that is down or missing, or a name that is taken, before the long work."""
    host, built = ollama_host(config), this_folder()
    if isinstance(host, OnBox) and config.ssh.ollama == "auto" and built.model and not built.host:
        raise UserError(
            f"This folder published {built.model} on this machine, but with `ssh.host` set, models "
            f"go to the Ollama on {config.ssh.host}. Set `ssh.ollama: none` to keep publishing "
            "here, or `ssh.ollama: localhost` to publish on the box."
        )
    if running_client(host) or served_digest(host, config.name):
        with connect(host) as ollama:
            check_server(ollama, config.name, config.ollama.overwrite)
    else:
        ollama_program()


def unload_own_models(config: Config) -> None:
    """A model that the user has just chatted with would hold GPU memory during training."""
    with suppress(UserError):  # Training does not need the server.
        if ollama := running_client(ollama_host(config)):
            tags = [side_tag(config.name, role) for role in ("previous", "rolled-back")]
            ollama.unload_loaded([config.name, *tags])
