"""Errors as a client sees them: a fitting status, and a body in OpenAI's shape."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from shelftune.errors import UserError
from shelftune.ollama.client import NoAnswer
from shelftune.ollama.cloud import CloudModel
from shelftune.search.index import NoIndex
from shelftune.search.naming import UnknownBook

TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
UNAVAILABLE: dict[type, str] = {NoIndex: "no_index", NoAnswer: "ollama_unavailable"}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
Body = TypeVar("Body", bound=BaseModel)


class HttpError(UserError):
    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception) -> "HttpError":
        """An error that only the server's owner can fix becomes a 503."""
        if isinstance(error, HttpError):
            return error
        if isinstance(error, CloudModel):
            return cls(400, "cloud_model", str(error), "model")
        if isinstance(error, UnknownBook):
            return cls(400, "unknown_book", str(error), "books")
        if isinstance(error, UserError):
            return cls(503, UNAVAILABLE.get(type(error), "unavailable"), str(error))
        if isinstance(error, OSError):
            return cls(503, "unavailable", f"{error}. Check its permissions and the free space.")
        return cls(500, "internal_error", "This is a bug in shelftune. See the server's console.")

    def as_json(self) -> dict[str, Any]:
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = TYPES.get(self.status, usual)
        error = {"message": str(self), "type": kind, "param": self.param, "code": self.code}
        return {"error": error}

    def response(self) -> Response:
        return JSONResponse(self.as_json(), self.status, HEADERS.get(self.status))


def error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        message = f"There is no {request.method} {request.url.path} on this server."
        body = HttpError(error.status_code, "unknown_url", message).as_json()
        return JSONResponse(body, error.status_code, error.headers)
    return HttpError.of(error).response()


def parse_body(model: type[Body], body: bytes) -> Body:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][:1] if "tool_choice" in first["loc"] else first["loc"]
        param = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in place)[1:]
        cause = first["msg"].removeprefix("Value error, ")
        message = f"{f'`{param}`' if param else 'The body'} is not valid: {cause}."
        raise HttpError(400, "invalid_value", message, param or None) from error
