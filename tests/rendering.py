"""Holding a served template to the one that training renders."""

from random import Random

from shelftune.models.chat.messages import Conversation, call_message, message, tool
from shelftune.train.rehearsal.tools import simple_conversations

_ONE = {"type": "object", "properties": {"id": {"type": "integer"}}}
_TWO = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "boolean"}}}
NESTED = tool(
    "nested",
    "",
    {
        "b": {"type": "object", "properties": {"x": {"description": "<1>", "type": "number"}}},
        "A": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 1}]},
        "c": {"enum": [1.0, 2.5, None, "<x>"]},
        "d": {"type": "array", "items": {"type": "object", "required": ["x"]}},
        "e": {"type": "array"},
        "f": {"type": ["string"], "description": "One type, it's {so}"},
        "g": {"type": "boolean", "description": 'It\'s "so",\n\\ [or] not', "enum": [True, False]},
        "h": _TWO | {"required": ["b"]},
        "i": {"type": "array", "items": _ONE},
        "j": {"type": "array", "items": _TWO},
        "k": {"type": "array", "items": {"type": "array", "items": {"type": "boolean"}}},
    },
    optional=["A"],
)
EMPTY_CALL = call_message("nested", {})
AWKWARD = Conversation(
    [
        message("system", "One {{ .System }}"),
        message("user", " a"),
        message("user", "b"),
        message("system", "Two"),
        call_message("nested", {"b": {"z": 2.0, "y": "é<"}, "f": " a\n", "g": True}),
        message("tool", "1"),
        message("tool", '"2" & \n'),
        {"role": "assistant", "content": "Twice.", "tool_calls": 2 * EMPTY_CALL["tool_calls"]},
        message("tool", "3"),
    ],
    [NESTED],
)
CUT_SHORT = Conversation([message("system", "One"), *AWKWARD.messages[5:]], [NESTED])


def assert_renders_as_training(ollama, model, chat_format):
    random = Random(1)
    chats = [AWKWARD, CUT_SHORT, *(simple_conversations(1 + n % 3, random)[0] for n in range(40))]
    # Ollama's own renderers are meant for whole conversations, with one system message.
    for number, chat in enumerate(chats[2:] if chat_format.renderer else chats):
        messages = [*chat.messages, message("user", "And now?")]
        if chat_format.renderer:  # It shows the name that a client gives with a result.
            messages = [m | {"tool_name": "named"} if m["role"] == "tool" else m for m in messages]
        if messages[0]["role"] != "system":
            messages.insert(0, message("system", ""))
        think = number % 2 == 0 or not chat_format.skips or "<|call|>" in chat_format.ends
        more = {"_debug_render_only": True} | ({} if think else {"think": False})
        reply = ollama.ask("chat", model=model, messages=messages, tools=chat.tools, **more)
        served = reply["_debug_info"]["rendered_template"]
        trained = chat_format.render(messages, chat.tools, think=think)
        assert served == trained, set(served.splitlines()) ^ set(trained.splitlines())
