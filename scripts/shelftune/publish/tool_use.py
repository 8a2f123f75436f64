"""Requests for tools that the model has never seen, and whether it calls them rightly."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from shelftune.chat.messages import Conversation, Message, message, tool
from shelftune.publish.finding import Finding

REQUESTS = Path(__file__).with_name("tool_requests.yaml")
SYSTEM = "Use tools when available."
RIGHT_CALLS = 3
"""So many show that the model can call tools. How well it does so is the evaluation's question."""


@dataclass(frozen=True)
class ToolRequest:
    chat: Conversation
    call: dict[str, Any]

    def calls_in(self, said: Message) -> list[dict[str, Any]]:
        made = said.get("tool_calls", [])
        return [{key: call["function"][key] for key in self.call} for call in made]

    def is_answered(self, said: Message) -> bool:
        return self.calls_in(said) == [self.call]


def tool_requests() -> list[ToolRequest]:
    requests = []
    for row in yaml.safe_load(REQUESTS.read_text("utf-8")):
        properties = {name: {"type": kind} for name, (kind, _) in row["takes"].items()}
        arguments = {name: value for name, (_, value) in row["takes"].items()}
        messages = [message("system", SYSTEM), message("user", row["ask"])]
        chat = Conversation(messages, [tool(row["tool"], row["about"], properties)])
        requests.append(ToolRequest(chat, {"name": row["tool"], "arguments": arguments}))
    return requests


def calls_tools(answer: Callable[[Conversation], Message]) -> Finding:
    """Stops asking once enough calls are right."""
    asked: list[dict[str, Any]] = []
    right, wrong = 0, ""
    for request in tool_requests():
        said, question = answer(request.chat), request.chat.messages[-1]["content"]
        calls = request.calls_in(said)
        asked.append({"request": question, "expected": request.call, "calls": calls})
        if request.is_answered(said):
            right += 1
        elif not wrong:
            made = ", ".join(f"{call['name']}({call['arguments']})" for call in calls)
            wrong = f"; asked {question!r}, it " + (
                f"called {made}" if calls else f"made no call: {said['content'][:80]!r}"
            )
        if right == RIGHT_CALLS:
            break
    passed = right == RIGHT_CALLS
    detail = f"it called {right} of {len(asked)} unseen tools rightly ({RIGHT_CALLS} needed)"
    figures = {"right": right, "asked": len(asked), "needed": RIGHT_CALLS, "requests": asked}
    return passed, detail + ("" if passed else wrong), figures
