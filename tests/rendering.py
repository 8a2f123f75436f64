"""Holding a served template to the one that training renders."""

from random import Random

from shelftune.chat.messages import Conversation, call_message, message, tool
from shelftune.rehearsal.tools import tool_conversations

NESTED = tool(
    "nested",
    "",
    {
        "b": {"type": "object", "properties": {"x": {"description": "<1>", "type": "number"}}},
        "A": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 1}]},
        "c": {"enum": [1.0, 2.5, None, "<x>"]},
        "d": {"type": "array", "items": {"type": "object", "required": ["x"]}},
        "e": {"type": "array"},
        "f": {"type": ["string"], "description": "One type"},
    },
    optional=["A"],
)
EMPTY_CALL = call_message("nested", {})
AWKWARD = Conversation(
    [
        message("system", "One {{ .System }}"),
        message("user", "a"),
        message("user", "b"),
        message("system", "Two"),
        call_message("nested", {"b": {"z": 2.0, "y": "é<"}}),
        message("tool", "1"),
        message("tool", "2"),
        {"role": "assistant", "content": "Twice.", "tool_calls": 2 * EMPTY_CALL["tool_calls"]},
        message("tool", "3"),
    ],
    [NESTED],
)


def assert_renders_as_training(ollama, model, chat_format):
    random = Random(1)
    for chat in [AWKWARD, *(tool_conversations(1 + n % 3, random)[0][0] for n in range(40))]:
        messages = [*chat.messages, message("user", "And now?")]
        if messages[0]["role"] != "system":
            messages.insert(0, message("system", ""))
        reply = ollama.ask(
            "chat", model=model, messages=messages, tools=chat.tools, _debug_render_only=True
        )
        served = reply["_debug_info"]["rendered_template"]
        trained = chat_format.render(messages, chat.tools)
        assert served == trained, set(served.splitlines()) ^ set(trained.splitlines())
