"""`shelftune rollback`: the model and the build before it change places."""

from shelftune.commands.published import published
from shelftune.errors import UserError
from shelftune.ollama.address import side_tag
from shelftune.ollama.server import connect
from shelftune.progress import say
from shelftune.publish.release import promote
from shelftune.workflow.guards import lock_folder


def rollback() -> None:
    _lock = lock_folder()
    name, host = published()
    previous, staging = side_tag(name, "previous"), side_tag(name, "staging")
    with connect(host) as ollama:
        if not ollama.digest_of(previous):
            raise UserError(f"Ollama has no {previous}. It is made when a build replaces {name}.")
        ollama.copy(previous, staging)
        promote(ollama, staging, name)
        ollama.delete(staging)
    say(
        f"{name} is the build before again, and a second rollback undoes this.\n"
        "The next build here publishes results/ anew, so first change what you did not like."
    )
