from itertools import islice
from random import Random

from shelftune.text.matching import mentions
from shelftune.train.rehearsal.general import stock_questions
from shelftune.train.rehearsal.held_out import general_questions, resembles_a_test
from shelftune.train.rehearsal.tool_tasks import tool_conversations
from shelftune.train.rehearsal.tools import simple_conversations

TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list}
RANDOM = Random(0)
CHATS = [chat for n in range(1000) for chat in simple_conversations(1 + n % 2, RANDOM)]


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


def test_stock_questions_have_their_gaps_filled():
    assert not any("{" in question for question in islice(stock_questions(Random(0)), 500))


def test_natural_requests_fit_their_tools_and_some_requests_fit_none():
    chats = [chat for n in range(900) for chat in tool_conversations(1 + n % 3, RANDOM)]
    called = [chat for chat in chats if "tool_calls" in chat.messages[1]]
    assert 0.15 < 1 - len(called) / len(chats) < 0.35
    left_out, seen = 0, set()
    for chat in called:
        call, request = call_of(chat), chat.messages[0]["content"].replace(",", "")
        (offered,) = [t["function"] for t in chat.tools if t["function"]["name"] == call["name"]]
        schema = offered["parameters"]
        assert set(schema["required"]) <= set(call["arguments"]) and "{" not in request
        left_out += len(call["arguments"]) < len(schema["properties"])
        for name, value in call["arguments"].items():
            seen.add(kind := schema["properties"][name]["type"])
            assert isinstance(value, TYPES[kind])
            assert value in schema["properties"][name].get("enum", [value])
            items = value if kind == "array" else [value]
            assert kind == "boolean" or all(str(item) in request for item in items)
    assert seen == set(TYPES) and left_out > len(called) / 5


def test_no_general_test_question_is_worded_as_a_rehearsed_one():
    tested = general_questions()
    assert len(tested) >= 200
    assert not any(mentions(question, answers) for question, answers in tested.items())
    assert not list(filter(resembles_a_test, islice(stock_questions(Random(0)), 2000)))
    assert resembles_a_test("Chile has which city as its seat?") and resembles_a_test(
        "Work out 7+1"
    )
