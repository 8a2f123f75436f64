import json

import pytest

from shelftune.extract.records.rows import book_of
from shelftune.extract.source import Unreadable

CHAT = [{"role": "user", "content": "Why?\n\nTides"}, {"role": "assistant", "content": "Moon"}]
FUNCTION = {"name": "height", "parameters": {"type": "object"}}
CALL = {"name": "height", "arguments": {"port": "Dover"}}


def row(record, template=None):
    return book_of([(1, record)], template).records[0].row


@pytest.mark.parametrize(
    "record",
    [
        {"instruction": "Why?", "input": "Tides", "output": "Moon", "text": "as a prompt"},
        {"Prompt": "Why?\r\n\r\nTides", "Completion": " Moon"},
        {
            "conversations": [
                {"from": "human", "value": "Why?\n\nTides"},
                {"from": "gpt", "value": "Moon"},
            ]
        },
        {
            "messages": [
                CHAT[0],
                {"role": "assistant", "content": [{"type": "text", "text": "Moon"}]},
            ]
        },
        {"messages": json.dumps(CHAT)},
    ],
)
def test_every_shape_of_chat_gives_the_same_row(record):
    assert row(record) == {"messages": CHAT}


def test_openai_and_sharegpt_tool_calls_give_the_same_row():
    spelt = {"id": "1", "function": CALL | {"arguments": json.dumps(CALL["arguments"])}}
    openai = [
        {"role": "assistant", "content": None, "tool_calls": [spelt]},
        {"role": "tool", "content": "6"},
    ]
    sharegpt = [
        {"from": "function_call", "value": json.dumps(CALL)},
        {"from": "observation", "value": "6"},
    ]
    expected = {
        "messages": [
            {
                "role": "assistant",
                "content": "",
                "tool_calls": [{"type": "function", "function": CALL}],
            },
            {"role": "tool", "content": "6"},
        ],
        "tools": [{"type": "function", "function": FUNCTION}],
    }
    assert row({"messages": openai, "tools": expected["tools"]}) == expected
    assert row({"conversations": sharegpt, "tools": json.dumps([FUNCTION])}) == expected


def test_a_template_takes_any_fields():
    record = {"Port": {"name": "%rise%"}, "rise": 6, "days": ["Mon", "Tue"]}
    text = "%rise%: 6 m, 5% up\nMon, Tue"
    assert row(record, r"%port.name%: %rise% m, 5% up\n%days%") == {"text": text}


def test_a_template_that_does_not_fit_names_the_missing_field():
    with pytest.raises(Unreadable, match="also needs rise"):
        row({"port": "Dover"}, "%port% %rise%")


def test_half_an_emoji_is_dropped():
    assert row({"text": "High\ud83c"}) == {"text": "High"}


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (CHAT[:1], "no answer"),
        ([{"role": "narrator", "content": "x"}], "role `narrator`"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], "image_url"),
        ([{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "{"}]}], "valid JSON"),
        ([1], "list of objects"),
    ],
)
def test_a_faulty_conversation_is_named(messages, cause):
    with pytest.raises(Unreadable, match=f"line 1: .*{cause}"):
        row({"messages": messages})
