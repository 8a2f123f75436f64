"""`shelftune serve`: the books and a model over HTTP."""

from shelftune.cli.published import published
from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.ollama.client import NoAnswer
from shelftune.ollama.server import connect
from shelftune.runtime.progress import counted, say
from shelftune.search.ranking import Library
from shelftune.serve.app import application
from shelftune.serve.errors import HttpError
from shelftune.serve.guards import KEY_VARIABLE
from shelftune.serve.listener import listen
from shelftune.serve.upstream import Upstream


def _check_model(upstream: Upstream, model: str, named: bool) -> None:
    """Only warn if waiting can help: Ollama may start later, and a build may publish the model."""
    try:
        upstream.model(model)
    except NoAnswer as error:
        say(str(error))
    except HttpError as error:
        if named or error.code != "model_not_found":
            raise
        say(str(error))


def serve(host: str, port: int, model: str | None, max_requests: int) -> None:
    if max_requests < 1:
        raise UserError("--max-requests must be at least 1.")
    listener = listen(host, port)
    library = Library(load_config({}).search)
    books = library.index.books()
    own, ollama_host = published()
    models = [model, own] if model else [own]
    with listener.socket, connect(ollama_host) as ollama:
        upstream = Upstream(ollama, "" if model == own else own)
        _check_model(upstream, models[0], named=bool(model))
        library.search("warm up")  # Loads the search models, which takes seconds.
        app = application(library, upstream, models, listener.key, max_requests)
        if listener.key:
            say(f"Listening on {host}. Clients must send the key in {KEY_VARIABLE}.")
        say(
            f"Serving {counted(len(books), 'book')} at {listener.url}\n"
            f"OpenAI clients use {listener.url}/v1, and MCP clients {listener.url}/mcp. "
            "Stop with Ctrl-C."
        )
        listener.run(app)
