from contextlib import contextmanager

import pytest

from shelftune.publish.skills import keeps_skills
from shelftune.publish.tool_use import tool_requests
from shelftune.rehearsal.held_out import general_questions

CALLS = {request.chat.messages[-1]["content"]: request.call for request in tool_requests()}


def model(general, calls):
    """One that gets the first so many of each kind right."""
    known, callable_ = list(general_questions())[:general], list(CALLS)[:calls]

    def answer(chat, _tokens):
        asked = chat.messages[-1]["content"]
        if asked in callable_:
            return {"content": "", "tool_calls": [{"function": CALLS[asked]}]}
        return {"content": general_questions()[asked][0] if asked in known else "No idea."}

    return answer


@pytest.mark.parametrize(
    ("tuned", "base", "passes", "base_is_served"),
    [
        ((16, 12), (30, 0), False, True),
        ((38, 5), (38, 12), False, True),
        ((26, 9), (30, 0), True, True),
        ((35, 11), (40, 12), True, False),
    ],
)
def test_only_a_clearly_worse_model_fails(tuned, base, passes, base_is_served):
    served = []

    @contextmanager
    def serving():
        served.append(True)
        yield model(*base)

    check = keeps_skills(model(*tuned), serving(), True)
    assert (check.passed, bool(served)) == (passes, base_is_served)
    assert f"{tuned[0]} of 40 general questions" in check.detail
