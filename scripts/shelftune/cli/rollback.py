"""`shelftune rollback`: serve the previous version of the model, or undo that."""

from shelftune.cli.published import published
from shelftune.errors import UserError
from shelftune.ollama.address import side_tag
from shelftune.ollama.server import connect
from shelftune.publish.owner import belongs_elsewhere, claim_folder, rolled_back_tag
from shelftune.publish.release import promote
from shelftune.runtime.progress import say
from shelftune.workflow.guards import lock_folder


def rollback() -> None:
    _lock = lock_folder()
    name, host = published()
    previous, rejected = side_tag(name, "previous"), side_tag(name, "rolled-back")
    with connect(host) as ollama:
        if rolled_back_tag(ollama, name):
            promote(ollama, rejected, name)
            claim_folder(rolled_back=False)
            say(f"Undid the rollback: {name} is the newest build again.")
            return
        if belongs_elsewhere(ollama, name):
            raise UserError(f"Another folder published {name}. Run `shelftune rollback` there.")
        if not ollama.digest_of(previous):
            raise UserError(f"Ollama has no {previous}. It is made when a build replaces {name}.")
        # In this order, both versions keep a tag wherever the command is killed.
        for source, target in ((name, rejected), (previous, name), (rejected, previous)):
            if ollama.digest_of(source):
                ollama.copy(source, target)
    claim_folder(rolled_back=True)
    say(
        f"Restored the previous version of {name}. It stays until a build makes a new model, or "
        "you run `shelftune rollback` again.\nresults/ still describes the newer version, which "
        f"is now {rejected}."
    )
