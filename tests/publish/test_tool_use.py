import re
from pathlib import Path
from random import Random

import pytest
import yaml

from shelftune import evaluate
from shelftune.chat.messages import call_message, message
from shelftune.publish.checks import Verifier
from shelftune.rehearsal.errands import errand_conversations
from shelftune.rehearsal.tools import tool_conversations
from shelftune.rehearsal.wording import wording


def checked(answer):
    """What `calls_tool` asks of a model that answers so, and what it finds."""
    asked = []

    class Answered(Verifier):
        def _chat(self, chat, tokens):
            asked.append(chat)
            return {"message": answer(chat)}

    return asked, Answered(None, "", "", None, [], 0).calls_tool()


@pytest.fixture(scope="module")
def asked():
    return checked(lambda _: message("assistant", "No."))[0]


def texts(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [text for v in value for text in texts(v)] if isinstance(value, list) else [str(value)]


def test_the_rehearsal_cannot_word_a_request_as_the_check_does(asked):
    words = wording("tools")
    forms = [*words["requests"], *(ask for one in words["everyday"] for ask in one["asks"])]
    forms += [ask for one in words["lookups"] for ask in one["asks"].values()]
    # A form is rehearsed whatever verb and noun fill it.
    slots = {"verb": r"\w+", "noun": r"\w+", "pairs": ".+=.+"}
    for form in forms:
        parts = re.split(r"\{(\w*)\}", form)
        parts[::2] = map(re.escape, parts[::2])
        parts[1::2] = [f"({slots.get(slot.lower(), '.+')})" for slot in parts[1::2]]
        for chat in asked:
            assert not re.match("".join(parts), chat.messages[-1]["content"], re.IGNORECASE), form


def test_neither_the_rehearsal_nor_the_evaluation_has_the_checks_tools(asked):
    cases = yaml.safe_load(
        Path(evaluate.__file__).with_name("cases").joinpath("tools.yaml").read_text()
    )
    words, random = wording("tools"), Random(0)
    known = {part for text in texts([words, cases]) for part in text.split("|")}
    drawn = [tool for _ in range(500) for tool in tool_conversations(3, random)[0][0].tools]
    known |= {tool["function"]["name"] for tool in drawn}
    drawn = [tool for _ in range(500) for tool in errand_conversations(3, random)[0].tools]
    names = " ".join(tool["function"]["name"] for tool in drawn)
    assert not [name for name in cases["tools"] if name in names]
    looked_up = [wanted for one in words["lookups"] for wanted in one["asks"]]
    for chat in asked:
        (function,) = [tool["function"] for tool in chat.tools]
        assert not {function["name"], function["description"], chat.messages[-1]["content"]} & known
        assert function["name"] not in names
        # Every name that the rehearsal puts together has one of these in it.
        assert not any(word in function["name"] for word in [*words["nouns"], *looked_up])


def answering(calls):
    calls = iter(calls)
    return lambda _: call_message(**next(calls))


def test_asking_stops_at_the_bar_and_only_exact_calls_count():
    _, (passed, detail, figures) = checked(lambda _: message("assistant", "No."))
    assert not passed and "0 of 12" in detail and "made no call: 'No.'" in detail
    right = [request["expected"] for request in figures["requests"]]
    asked, (passed, detail, _) = checked(answering([right[1], *right[1:]]))
    assert passed and len(asked) == 4 and "3 of 4" in detail
    wrong = [call | {"arguments": dict.fromkeys(call["arguments"], "x")} for call in right]
    _, (passed, detail, _) = checked(answering([*wrong[:10], *right[10:]]))
    assert not passed and "2 of 12" in detail
