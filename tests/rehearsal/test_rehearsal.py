from random import Random

from shelftune.rehearsal.general import general_exchanges, general_messages
from shelftune.rehearsal.tools import tool_conversations

TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list}
RANDOM = Random(0)
CHATS = [chat for n in range(1000) for chat in tool_conversations(1 + n % 2, RANDOM)[0]]


def call_of(chat):
    return next(m for m in chat.messages if "tool_calls" in m)["tool_calls"][0]["function"]


def test_every_call_fits_its_tool_and_its_request():
    seen = set()
    for chat in CHATS:
        call = call_of(chat)
        (offered,) = [t["function"] for t in chat.tools if t["function"]["name"] == call["name"]]
        request = next(m["content"] for m in chat.messages if m["role"] == "user")
        assert set(offered["parameters"]["required"]) <= set(call["arguments"])
        for name, value in call["arguments"].items():
            kind = offered["parameters"]["properties"][name]["type"]
            assert isinstance(value, TYPES[kind])
            items = value if kind == "array" else [value]
            assert kind == "boolean" or all(str(item) in request for item in items)
            seen.add(kind)
    assert seen == set(TYPES)


def test_there_are_choices_results_and_many_names():
    assert sum(len(chat.tools) > 1 for chat in CHATS) > 300
    assert sum(chat.messages[-2]["role"] == "tool" for chat in CHATS) > 100
    assert len({call_of(chat)["name"] for chat in CHATS}) > 500


def test_general_chat_has_the_bases_answers_sometimes_after_another():
    exchanges = general_exchanges(100, lambda asked: [(f"A{n}", True) for n in range(len(asked))])
    chats = [general_messages(exchange, exchanges, RANDOM) for exchange in exchanges]
    assert [chat[-1]["content"] for chat in chats] == [f"A{n}" for n in range(100)]
    assert {len(chat) for chat in chats} == {2, 4}
    assert not any("{" in exchange.asked for exchange in exchanges)
