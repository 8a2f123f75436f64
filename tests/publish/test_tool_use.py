import re
from contextlib import nullcontext
from random import Random

import pytest

from shelftune.models.chat.messages import call_message, message
from shelftune.publish import skills
from shelftune.publish.asking import Respondent
from shelftune.publish.cases import call_cases
from shelftune.runtime.files import read_data
from shelftune.train.rehearsal.tool_tasks import tool_conversations
from shelftune.train.rehearsal.tools import simple_conversations
from shelftune.train.rehearsal.wording import wording


@pytest.fixture(scope="module")
def asked():
    return [case.chat for case in call_cases()[:30]]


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
    cases = read_data(skills.__file__, "tool_cases.yaml")
    words, random = wording("tools"), Random(0)
    known = {part for text in texts([words, cases]) for part in text.split("|")}
    drawn = [tool for _ in range(500) for tool in simple_conversations(3, random)[0].tools]
    known |= {tool["function"]["name"] for tool in drawn}
    drawn = [tool for _ in range(500) for tool in tool_conversations(3, random)[0].tools]
    names = " ".join(tool["function"]["name"] for tool in drawn)
    assert not [name for name in cases["tools"] if name in names]
    looked_up = [wanted for one in words["lookups"] for wanted in one["asks"]]
    for chat in asked:
        (function,) = [tool["function"] for tool in chat.tools]
        assert not {function["name"], function["description"], chat.messages[-1]["content"]} & known
        assert function["name"] not in names
        # Every name that the rehearsal puts together has one of these in it.
        assert not any(word in function["name"] for word in [*words["nouns"], *looked_up])


@pytest.mark.parametrize(
    ("right", "trial", "passes", "asked"),
    [(30, False, True, 60), (29, False, False, 60), (3, False, False, 34), (3, True, True, 12)],
)
def test_half_of_the_calls_must_be_right(right, trial, passes, asked, monkeypatch):
    known = {case.request: case.call for case in call_cases()[:right]}

    def ask(_, request):
        call = known.get(request["messages"][-1]["content"])
        return {"message": call_message(**call) if call else message("assistant", "No.")}

    monkeypatch.setattr(skills, "served", lambda *_: nullcontext(Respondent(ask)))
    passed, detail, _ = skills.calls_tool(None, "", trial)
    assert passed == passes and f"{right} of {asked} " in detail
    assert passes or "it replied 'No.'" in detail
