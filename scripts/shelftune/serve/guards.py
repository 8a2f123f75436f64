"""What both servers check before a route sees a request: Host, Origin, key, count and size."""

import re
import secrets
from dataclasses import dataclass

import anyio
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Lifespan, Message, Receive, Scope, Send

from shelftune.errors import UserError
from shelftune.ollama.address import is_loopback
from shelftune.serve.errors import HttpError, error_response

KEY_VARIABLE = "SHELFTUNE_API_KEY"
BODY_BYTES = 1 << 20
IMAGE_BYTES = 64 << 20
"""Chat clients send a conversation's images again with every turn. They are never read."""
_IMAGE = re.compile(rb'(?<="url":) ?"data:[^"]*"')
HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def site(page: str, routes: list[Route], lifespan: Lifespan[Starlette] | None = None) -> Starlette:
    """The routes, with `page` at / and every error in OpenAI's shape."""
    home = Route("/", HTMLResponse(page, headers=HEADERS), methods=["GET"])
    handlers = dict.fromkeys((UserError, OSError, HTTPException, Exception), error_response)
    return Starlette(routes=[home, *routes], exception_handlers=handlers, lifespan=lifespan)


@dataclass
class Guard:
    """ASGI middleware. The page at / holds no book text, so it needs no key and has no limit."""

    app: ASGIApp
    key: str | None
    max_requests: int
    body_bytes: int = BODY_BYTES
    body_seconds: float = 30
    _in_flight: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        try:
            self._check_address(request.headers)
            if scope["path"] == "/":
                return await self.app(scope, receive, send)
            self._check_key(request.headers)
            await self._admit(request, send)
        except HttpError as refusal:
            await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            pass

    def _check_address(self, headers: Headers) -> None:
        """Block DNS rebinding: a site can point its name here, but cannot know the key."""
        host = headers.get("host", "").lower()
        if not self.key and not is_loopback(f"//{host}"):
            raise HttpError(
                403,
                "host_not_allowed",
                f"Without a key, this server answers only as localhost or 127.0.0.1. To reach it "
                f"by another name, start it with {KEY_VARIABLE} set.",
            )
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise HttpError(
                403,
                "origin_not_allowed",
                "A page from another site may not use this server. If the server is behind a "
                "proxy, make the proxy pass on the Host header.",
            )

    def _check_key(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        offered = given.strip().encode() if scheme.lower() == "bearer" else b""
        if self.key and not secrets.compare_digest(offered, self.key.encode()):
            raise HttpError(
                401,
                "invalid_api_key",
                f"The key is missing or wrong. Send the server's {KEY_VARIABLE} in the header "
                "`Authorization: Bearer KEY`.",
            )

    async def _admit(self, request: Request, send: Send) -> None:
        if self._in_flight >= self.max_requests:
            raise HttpError(
                429,
                "too_many_requests",
                f"The server is at its limit of {self.max_requests} requests. Try again in a "
                "moment, or start it with a higher --max-requests.",
            )
        self._in_flight += 1
        try:
            unread: list[Message] = [{"type": "http.request", "body": await self._body(request)}]

            async def receive() -> Message:
                return unread.pop() if unread else await request.receive()

            await self.app(request.scope, receive, send)
        finally:
            self._in_flight -= 1

    async def _body(self, request: Request) -> bytes:
        """Starlette's own limit answers in plain text, and lets a stalled body hold its slot."""
        body = bytearray()
        with anyio.move_on_after(self.body_seconds):
            async for block in request.stream():
                body += block
                if len(body) > (IMAGE_BYTES if b'"data:' in body else self.body_bytes):
                    break
            if len(text := _IMAGE.sub(b'""', body)) > self.body_bytes or len(body) > IMAGE_BYTES:
                message = f"A request may hold {self.body_bytes:,} bytes of text. Send less."
                raise HttpError(413, "request_too_large", message)
            return text
        raise HttpError(
            408,
            "request_timeout",
            f"The request did not arrive within {self.body_seconds:g} s. Send it again.",
        )
