"""`shelftune serve`: the books and a model over HTTP."""

import anyio

from shelftune.commands.published import published
from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.ollama.client import Client
from shelftune.ollama.server import connect
from shelftune.progress import counted, say
from shelftune.search.ranking import Library
from shelftune.serve.app import application
from shelftune.serve.errors import HttpError
from shelftune.serve.guards import KEY_VARIABLE
from shelftune.serve.listener import listen
from shelftune.serve.upstream import Upstream


def _check_model(ollama: Client, model: str, named: bool) -> None:
    """Ollama may come up later, and a build may yet publish. A mistyped name never mends."""
    try:
        anyio.run(Upstream(ollama.address, ollama.url).model, model)
    except HttpError as error:
        if named and error.code == "model_not_found":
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
        _check_model(ollama, models[0], named=bool(model))
        library.search("warm up")  # Loads the search models, which takes seconds.
        upstream = Upstream(ollama.address, ollama.url)
        app = application(library, upstream, models, listener.key, max_requests)
        if listener.key:
            say(f"Listening on {host}. Clients must send the key in {KEY_VARIABLE}.")
        say(
            f"Serving {counted(len(books), 'book')} at {listener.url}\n"
            f"OpenAI clients use {listener.url}/v1, and MCP clients {listener.url}/mcp. "
            "Stop with Ctrl-C."
        )
        listener.run(app)
