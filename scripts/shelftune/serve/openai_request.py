"""Validating an OpenAI chat completion request, and translating it for Ollama."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, Json, model_validator

from shelftune.models.chat.messages import Message, Tool
from shelftune.ollama.thinking import Think
from shelftune.search.ranking import Library
from shelftune.search.request import ChatRequest, ServedModel, chat_request
from shelftune.serve.errors import HttpError

SAMPLING = {"temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"}
THINK: dict[str, Think] = {"none": False, "minimal": "low", "low": "low", "medium": "medium"}
"""Ollama's `think` for a `reasoning_effort`. Any other effort is high."""
Strings = Annotated[list[str], BeforeValidator(lambda s: [s] if isinstance(s, str) else s)]


def _text(content: object) -> object:
    if not isinstance(content, list):
        return content
    texts: list[Any] = [part.get("text") if isinstance(part, dict) else None for part in content]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError('only text is read, so each part must be {"type": "text", "text": "..."}')
    return "\n".join(texts)


class _Object(BaseModel):
    """Unknown fields are ignored, since clients add their own. Null is the same as absent."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        return {k: v for k, v in data.items() if v is not None} if isinstance(data, dict) else data


class CalledFunction(_Object):
    name: str
    arguments: Annotated[Json[dict[str, Any]], BeforeValidator(lambda text: text or "{}")] = {}


class ToolCall(_Object):
    id: str = ""
    function: CalledFunction


class ChatMessage(_Object):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_text)] = ""
    reasoning: str = ""
    name: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str = ""

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.role != "assistant" and "content" not in self.model_fields_set:
            raise ValueError(f"a {self.role} message needs `content`")
        return self


class Function(_Object, extra="allow"):
    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}


class FunctionTool(_Object):
    type: Literal["function"] = "function"
    function: Function


class ResponseFormat(_Object):
    type: Literal["text", "json_object", "json_schema"] = "text"
    definition: dict[str, Any] | None = Field(
        default=None, validation_alias=AliasPath("json_schema", "schema")
    )

    @model_validator(mode="after")
    def _has_schema(self) -> Self:
        if self.type == "json_schema" and self.definition is None:
            raise ValueError("this type needs `json_schema.schema`")
        return self


class CompletionRequest(_Object):
    model: str = Field("", max_length=500)
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool = False
    usage: bool | None = Field(
        default=None, validation_alias=AliasPath("stream_options", "include_usage")
    )
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: Strings = []
    response_format: ResponseFormat = ResponseFormat()
    reasoning_effort: str | None = None
    think: bool | Literal["low", "medium", "high", "max"] | None = None
    """Ollama's own field, which wins over `reasoning_effort`."""
    tools: list[FunctionTool] = []
    tool_choice: Literal["auto", "none", "required"] | FunctionTool = "auto"
    n: Literal[1] = 1
    logprobs: Literal[False] = False
    search: bool = True
    """Our own field: false answers from the weights alone."""
    books: Strings = []
    """Our own field: keep to the books that match these names."""
    list_sources: bool = True
    """Our own field: false leaves the list of sources out of the content."""

    def _messages(self) -> list[Message]:
        called: dict[str, str] = {}
        messages = []
        for entry in self.messages:
            called |= {call.id: call.function.name for call in entry.tool_calls}
            extra = {
                "thinking": entry.reasoning,
                "tool_calls": [call.model_dump() for call in entry.tool_calls],
                "tool_call_id": entry.tool_call_id,
                "tool_name": entry.role == "tool" and called.get(entry.tool_call_id, entry.name),
            }
            role = "system" if entry.role == "developer" else entry.role
            messages.append(
                {"role": role, "content": entry.content} | {k: v for k, v in extra.items() if v}
            )
        return messages

    def _tools(self) -> list[Tool]:
        """Ollama cannot force a call. The nearest is to offer only the tool that was chosen."""
        tools = [] if self.tool_choice == "none" else self.tools
        if isinstance(self.tool_choice, FunctionTool):
            name = self.tool_choice.function.name
            if not (tools := [tool for tool in tools if tool.function.name == name]):
                message = f"`tool_choice` names {name}, which is not in `tools`."
                raise HttpError(400, "invalid_value", message, "tool_choice")
        return [tool.model_dump() for tool in tools]

    @property
    def may_be_empty(self) -> bool:
        """A client's own limit may leave no text, and a tool's result may need no comment."""
        limited = self.max_completion_tokens or self.max_tokens or self.stop
        return bool(limited) or self.messages[-1].role != "user"

    def for_ollama(self, library: Library, model: ServedModel) -> ChatRequest:
        """Search the books, and build the request for /api/chat."""
        think = (
            THINK.get(self.reasoning_effort or "none", "high") if self.think is None else self.think
        )
        usual = model.reply_tokens(think)
        tokens = min(self.max_completion_tokens or self.max_tokens or usual, model.most_context)
        searched = library if self.search else None
        request = chat_request(
            searched,
            model,
            self._messages(),
            self._tools(),
            tokens,
            books=self.books,
            keep_turns=True,
            think=think,
        )
        options = request.body["options"]
        options |= self.model_dump(include=SAMPLING, exclude_none=True) | {"num_predict": tokens}
        if stops := [stop for stop in self.stop if stop]:
            # A request's stops replace the model's own in Ollama, so those are sent again.
            options["stop"] = [*model.stops, *stops]
        if self.response_format.type != "text":
            request.body["format"] = self.response_format.definition or "json"
        return request
