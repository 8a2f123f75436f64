"""Opening a server's socket and running uvicorn on it. Any address but loopback needs a key."""

import errno
import os
import re
import socket
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from shelftune.errors import UserError
from shelftune.ollama.address import is_loopback
from shelftune.serve.guards import KEY_VARIABLE

KEY_CHARS = 16
STALL_SECONDS = 20
_MAKE_KEY = f"export {KEY_VARIABLE}=$(openssl rand -hex 16)"


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Connection(H11Protocol):
    """Hangs up on a client that stops reading, which would otherwise keep its request slot."""

    def pause_writing(self) -> None:
        super().pause_writing()
        self._hang_up = self.loop.call_later(STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._hang_up.cancel()


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Close every connection first. Waiting for an answer to finish could take minutes."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    key: str | None

    @property
    def url(self) -> str:
        """The server's address, as seen from this machine."""
        host, port = self.socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return _url(host, port)

    def run(self, app: ASGIApp) -> None:
        """Serve until Ctrl-C or SIGTERM. Requests are not logged."""
        config = uvicorn.Config(
            app,
            http=_Connection,
            lifespan="on",
            ws="none",
            log_level="warning",
            proxy_headers=False,
        )
        _Server(config).run([self.socket])


def _key() -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if key and not re.fullmatch(rf"[!-~]{{{KEY_CHARS},}}", key):
        raise UserError(
            f"{KEY_VARIABLE} must be at least {KEY_CHARS} ASCII characters, without spaces. "
            f"Make one with: {_MAKE_KEY}"
        )
    return key or None


def listen(host: str, port: int) -> Listener:
    """Port 0 is any free one. Clients that connect before `run` wait for it."""
    key = _key()
    if not 0 <= port <= 65535:
        raise UserError(f"There is no port {port}. Give --port a number from 0 to 65535.")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not key and not is_loopback(_url(str(address[0]), port)):
            raise UserError(
                f"On {host}, other machines could read your books, so the server needs a key. "
                f"Set one, and give it to your clients: {_MAKE_KEY}"
            )
        return Listener(socket.create_server(address, family=family), key)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(
                f"Port {port} is in use on {host}. Stop the program that has it, or choose "
                "another with --port."
            ) from error
        raise UserError(
            f"Cannot listen on '{host}', port {port}: {error}. Give --host an address of this "
            "machine, and --port a number above 1023."
        ) from error
