"""Errors as a client sees them: a fitting status, and a body in OpenAI's shape."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from shelftune.errors import UserError
from shelftune.ollama.client import NoAnswer
from shelftune.ollama.cloud import CloudModel
from shelftune.search.index import NoIndex

TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
UNAVAILABLE: dict[type, str] = {NoIndex: "no_index", NoAnswer: "ollama_unavailable"}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class HttpError(UserError):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: UserError) -> "HttpError":
        """An error that the client cannot fix becomes a 503."""
        if isinstance(error, HttpError):
            return error
        if isinstance(error, CloudModel):
            return cls(400, "cloud_model", str(error), "model")
        return cls(503, UNAVAILABLE.get(type(error), "unavailable"), str(error))

    def as_json(self) -> dict[str, Any]:
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = TYPES.get(self.status, usual)
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self) -> Response:
        return JSONResponse(self.as_json(), self.status, HEADERS.get(self.status))


async def _refused(request: Request, error: UserError) -> Response:
    return HttpError.of(error).response()


async def _unrouted(request: Request, error: HTTPException) -> Response:
    message = f"There is no {request.method} {request.url.path} on this server."
    response = HttpError(error.status_code, "unknown_url", message).response()
    response.headers.update(error.headers or {})
    return response


async def _crashed(request: Request, error: Exception) -> Response:
    message = "This is a bug in shelftune. The server's console has the traceback."
    return HttpError(500, "internal_error", message).response()


HANDLERS: dict[Any, Any] = {UserError: _refused, HTTPException: _unrouted, Exception: _crashed}
"""For Starlette's `exception_handlers`."""
