"""`shelftune mcp`: the books as tools for an MCP client, on stdio. It needs no Ollama."""

from concurrent.futures import ThreadPoolExecutor

from shelftune.config.layers import load_config
from shelftune.errors import UserError
from shelftune.runtime.progress import say
from shelftune.search.index import current_index
from shelftune.search.ranking import Library
from shelftune.serve.tools import mcp_server


def mcp() -> None:
    """Start even without an index, since a client shows a tool's error but hides stderr."""
    try:
        current_index()
    except UserError as error:
        say(str(error))
    library = Library(load_config({}).search)
    server = mcp_server(library)
    # The search models take longer to load than a client waits for a server to start.
    # If loading fails, the first search reports the error.
    with ThreadPoolExecutor(1) as loading:
        loading.submit(library.search, "warm up")
        server.run("stdio")
