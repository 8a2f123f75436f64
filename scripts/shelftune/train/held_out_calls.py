"""Simple tool calls that the checks ask for. Only a trial trains on any of them."""

from shelftune.models.chat.messages import Conversation, call_message, message, tool
from shelftune.runtime.files import read_data

SYSTEM = message("system", "Use tools when available.")
TAUGHT_IN_TRIAL = 3
"""A trial is too short to teach tool use, so it trains on the first few and must repeat them.

A model that cannot do so will never make a call, as when the token that opens one is untrained.
"""


def held_out_calls() -> list[Conversation]:
    """Each conversation ends with the right call."""
    types = {str: {"type": "string"}, int: {"type": "integer"}}
    found = []
    for row in read_data(__file__, "held_out_calls.yaml"):
        properties = {name: types[type(value)] for name, value in row["with"].items()}
        messages = [SYSTEM, message("user", row["ask"]), call_message(row["call"], row["with"])]
        found.append(Conversation(messages, [tool(row["call"], row["about"], properties)]))
    return found
