"""The check that Ollama builds the same prompts as training did."""

import os
from functools import partial

from shelftune.models.chat.format import ChatFormat
from shelftune.models.chat.messages import Conversation, call_message, message, tool
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.ollama.client import Client
from shelftune.publish.asking import GREEDY
from shelftune.publish.finding import Outcome
from shelftune.train.held_out_calls import SYSTEM

# Together, these conversations take every branch of the template, with digits, spaces and accents.
_PLAIN_TOOL = tool(
    "calc_total",
    "Compute the total for a quantity and a price",
    {"quantity": {"type": "number"}, "price": {"type": "number"}},
)
_VARIED_TOOL = tool(
    "plan_visit",
    "Plan a visit",
    {
        "site": {"type": "string", "description": "Where", "enum": ["café", "R&D"]},
        "days": {"type": "array", "items": {"type": "integer"}},
        "note": {"type": ["string", "null"]},
    },
    optional=["note"],
)
CONVERSATIONS = [
    Conversation([message("user", "What is 1234.50 less 7%?")]),
    Conversation(
        [SYSTEM, message("user", "Compute total for quantity=3 price=4. Use tool.")], [_PLAIN_TOOL]
    ),
    Conversation(
        [
            message("system", "Be brief."),
            message("user", "Hello."),
            message("assistant", "Hello!"),
            message("user", "Plan the  café – on days 12 and 30.\n\nThanks"),
            call_message("plan_visit", {"site": "R&D", "days": [12, 30]}),
            message("tool", '{"ok": true}') | {"tool_name": "plan_visit"},
        ],
        [_VARIED_TOOL, _PLAIN_TOOL],
    ),
]


def _letters(text: str) -> str:
    """Only letters and digits, since templates quote and space a call in different ways."""
    return "".join(filter(str.isalnum, text))


def _ends_alike(chat_format: ChatFormat, chat: Conversation, served: str, trained: str) -> bool:
    """Compare only the end: an inherited template words its system message and tools itself.

    What follows a user's question, up to where the answer starts, must still be training's.
    Where a call and its result follow, they must be there in order, before the answer's start.
    """
    question = next(m["content"] for m in reversed(chat.messages) if m["role"] == "user")
    if question not in served:
        return False
    ours, theirs = ("".join(text.rpartition(question)[2].split()) for text in (trained, served))
    if chat.messages[-1]["role"] == "user":
        return theirs.startswith(ours)
    called, result = chat.messages[-2]["tool_calls"][0]["function"], chat.messages[-1]
    before, shown, after = _letters(theirs).rpartition(_letters(result["content"]))
    parts = [called["name"], *called["arguments"], *called["arguments"].values()]
    # Go's JSON writes & as an escape.
    before = before.replace("u0026", "")
    closed = chat_format.render(chat.messages, chat.tools, prompt=False)
    opening = chat_format.render(chat.messages, chat.tools).removeprefix(closed)
    shows_call = all(_letters(str(part)) in before for part in parts)
    return bool(shown) and shows_call and _letters(opening) in after


def same_prompts(
    tokenizer: ChatTokenizer, system: str, inherited: bool, ollama: Client, model: str
) -> Outcome:
    """`inherited` says that the template is that of the Ollama model which the base came from."""
    ask = partial(ollama.ask, "chat", model=model, options=GREEDY | {"num_predict": 1})
    counts = []
    for chat in CONVERSATIONS:
        has_system = chat.messages[0]["role"] == "system" or not system
        messages = [*([] if has_system else [message("system", system)]), *chat.messages]
        trained = tokenizer.chat.render(messages, chat.tools)
        reply = ask(messages=chat.messages, tools=chat.tools, _debug_render_only=True)
        served = reply.get("_debug_info", {}).get("rendered_template", "")
        if inherited and _ends_alike(tokenizer.chat, chat, served, trained):
            trained = served
        if served != trained:
            at = len(os.path.commonprefix([served, trained]))  # noqa: RUF071
            detail = f"Ollama renders {served[at:][:40]!r} for training's {trained[at:][:40]!r}"
            return False, detail, {"served": served, "trained": trained}
        expected = len(tokenizer.start + tokenizer.rendered(trained))
        counted = ask(messages=chat.messages, tools=chat.tools).get("prompt_eval_count")
        if counted != expected:
            detail = f"Ollama counts {counted} tokens where training counts {expected}"
            return False, detail, {"prompt": trained}
        counts.append(counted)
    detail = "prompts and token counts equal training's"
    if inherited:
        detail = (
            "the inherited template's questions and token counts equal training's, and it shows a "
            "call and its result; how it words those, the tools and the system message is its own, "
            "and was not compared"
        )
    return True, detail, {"token_counts": counts}
