"""HTTP for requests that carry book text, which never go through a proxy."""

import json
from typing import Any

import httpx


def direct(url: str) -> dict[str, Any]:
    """Options for an httpx client that connects straight to `url`.

    The client ignores HTTP_PROXY and the like, and still honours SSL_CERT_FILE and SSL_CERT_DIR.
    """
    # Loading the certificates takes time, and plain HTTP needs none.
    verify = httpx.URL(url).scheme == "https" and httpx.create_ssl_context()
    return {"base_url": url, "trust_env": False, "verify": verify}


class JsonLines:
    """Decodes a streamed reply. httpx's iter_lines also splits at U+0085, which JSON may hold."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, block: bytes) -> list[Any]:
        *lines, self._pending = (self._pending + block).split(b"\n")
        return [json.loads(line) for line in lines if line]
