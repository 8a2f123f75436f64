"""Validating an OpenAI chat completion request, and translating it for Ollama."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AliasPath, BaseModel, BeforeValidator, Field, Json, model_validator

from shelftune.models.chat.messages import Message, Tool
from shelftune.ollama.thinking import Think
from shelftune.search.ranking import Library
from shelftune.search.request import ANSWER_TOKENS, ChatRequest, ServedModel, chat_request
from shelftune.serve import open_webui
from shelftune.serve.errors import HttpError

SAMPLING = {"temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"}
THINK: dict[str, Think] = {"none": False, "minimal": "low", "low": "low", "medium": "medium"}
"""Ollama's `think` for a `reasoning_effort`. Any other effort is high."""
LEFT_OUT = "(An attachment was left out here.)"
Strings = Annotated[list[str], BeforeValidator(lambda s: [s] if isinstance(s, str) else s)]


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


class Part(_Object):
    text: str | None = None
    """None for an image, a sound or a file."""


Parts = Annotated[list[Part], BeforeValidator(lambda s: [{"text": s}] if isinstance(s, str) else s)]


class ChatMessage(_Object):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts = []
    reasoning: str = ""
    name: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str = ""

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        if self.role != "assistant" and "content" not in self.model_fields_set:
            raise ValueError(f"a {self.role} message needs `content`")
        return self

    @property
    def text(self) -> str:
        return "\n".join(LEFT_OUT if part.text is None else part.text for part in self.content)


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


def _one_call(tools: list[Tool]) -> dict[str, Any]:
    """The schema of a call to any of the tools. Ollama forces a call only by such a `format`."""
    calls = []
    definitions: dict[str, Any] = {}
    for tool in tools:
        name, parameters = tool["function"]["name"], tool["function"]["parameters"]
        properties = {"name": {"const": name}, "arguments": {"type": "object"} | parameters}
        calls.append({"type": "object", "properties": properties, "required": list(properties)})
        definitions |= parameters.get("$defs", {})  # References start from the root.
    return {"anyOf": calls, "$defs": definitions}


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
        """An attachment is refused in its own turn. Clients keep it in the history all the same."""
        if any(part.text is None for part in self.messages[-1].content):
            param = f"messages[{len(self.messages) - 1}].content"
            message = f"Only text is read. Ask again without the attachment (in `{param}`)."
            raise HttpError(400, "invalid_value", message, param)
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
                {"role": role, "content": entry.text} | {k: v for k, v in extra.items() if v}
            )
        return messages

    def _tools(self) -> list[Tool]:
        tools = [] if self.tool_choice == "none" else self.tools
        if isinstance(self.tool_choice, FunctionTool):
            name = self.tool_choice.function.name
            if not (tools := [tool for tool in tools if tool.function.name == name]):
                message = f"`tool_choice` names {name}, which is not in `tools`."
                raise HttpError(400, "invalid_value", message, "tool_choice")
        if self.must_call and not tools:
            message = "`tool_choice` requires a call, but `tools` is empty."
            raise HttpError(400, "invalid_value", message, "tool_choice")
        return [tool.model_dump() for tool in tools]

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    @property
    def from_open_webui(self) -> bool:
        return open_webui.are_its_tools(tool.function.name for tool in self.tools)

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
        prompt = next((entry.text for entry in self.messages[::-1] if entry.role == "user"), "")
        is_task, tools = open_webui.is_task(prompt), self._tools()
        if is_task or self.from_open_webui:
            model = replace(model, own_context=open_webui.context_for(model))
        usual = model.reply_tokens(think, open_webui.TASK_TOKENS if is_task else ANSWER_TOKENS)
        tokens = min(self.max_completion_tokens or self.max_tokens or usual, model.most_context)
        searches = self.search and not is_task and not open_webui.has_own_sources(prompt)
        request = chat_request(
            library if searches else None,
            model,
            self._messages(),
            tools,
            tokens,
            books=self.books,
            keep_turns=True,
            think=think,
        )
        options = request.body["options"]
        options |= self.model_dump(include=SAMPLING, exclude_none=True)
        if stops := [stop for stop in self.stop if stop]:
            # A request's stops replace the model's own in Ollama, so those are sent again.
            options["stop"] = [*model.stops, *stops]
        if self.must_call:
            request.body["format"] = _one_call(tools)
        elif self.response_format.type != "text":
            request.body["format"] = self.response_format.definition or "json"
        return request
