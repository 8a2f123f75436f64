import runpy
from contextlib import nullcontext

import pytest

from shelftune.folders import BUNDLE
from shelftune.publish.asking import Respondent
from shelftune.publish.cases import call_cases
from shelftune.publish.skills import compare, keeps_thinking
from shelftune.train.rehearsal.held_out import general_questions

ANSWERS = general_questions()
CALLS = {case.request: case.call for case in call_cases()}


def model(questions, calls, asked=None):
    """One that gets right the general questions and the tool calls with these numbers."""
    known = {text for number, text in enumerate(ANSWERS) if number in questions}
    callable_ = {text for number, text in enumerate(CALLS) if number in calls}

    def ask(_, request):
        text = request["messages"][-1]["content"]
        if asked is not None:
            asked.append(text)
        if text in callable_:
            return {"message": {"content": "", "tool_calls": [{"function": CALLS[text]}]}}
        return {"message": {"content": ANSWERS[text][0] if text in known else "No idea."}}

    return lambda: nullcontext(Respondent(ask))


@pytest.mark.parametrize(
    ("new", "other", "worse"),
    [
        ((range(20, 200), range(60)), (range(200), range(60)), []),
        ((range(21, 200), range(60)), (range(200), range(60)), ["general questions"]),
        ((range(200), range(6, 60)), (range(200), range(60)), []),
        ((range(200), range(7, 60)), (range(200), range(60)), ["tool calls"]),
        # The small preset on an article: its base could not call tools.
        ((range(30, 150), range(22)), (range(134), ()), []),
        # Two builds that were taught to call tools differ by chance: 15 lost and 7 gained.
        ((range(200), range(15, 55)), (range(200), range(48)), []),
    ],
)
def test_a_loss_of_over_ten_points_fails_unless_it_is_chance(new, other, worse):
    scores = compare(model(*new), model(*other), "the base")
    assert [skill for skill, score in scores.items() if score.is_worse] == worse


@pytest.mark.parametrize(("missed", "count"), [(0, 40), (3, 200)])
def test_all_general_questions_are_asked_unless_the_first_leave_no_doubt(missed, count):
    asked = []
    compare(model(range(missed, 200), ()), model(range(200), (), asked), "the base")
    assert len([text for text in asked if text in ANSWERS]) == count


@pytest.mark.parametrize(
    ("skill", "churn", "least_caught"),
    [
        ("general", 0.01, {15: 0.93, 20: 0.99, 30: 0.99}),
        ("general", 0.125, {15: 0.82, 20: 0.96, 30: 0.99}),
        ("tools", 0.01, {15: 0.6, 20: 0.84, 30: 0.98}),
    ],
)
def test_in_simulation_it_passes_unharmed_models_and_fails_damaged_ones(skill, churn, least_caught):
    failure_rate = runpy.run_path(str(BUNDLE / "benchmarks/keeps_skills.py"))["failure_rate"]
    assert failure_rate(skill, churn, 0, runs=1000) < 0.01
    for points, least in least_caught.items():
        assert failure_rate(skill, churn, points, runs=1000) > least


def thinker(thoughts, sent=None):
    """A model that thinks before its first few answers, and needs 100 tokens to get past that."""
    left = iter(range(thoughts))

    def ask(_, request):
        if sent is not None:
            sent.append((request["think"], request["options"]["num_predict"]))
        thought = "\n" if next(left, None) is None else "Hm."
        cut = thought == "Hm." and request["options"]["num_predict"] < 100
        said = {"content": "" if cut else "Oslo.", "thinking": thought}
        return {"message": said, "done_reason": "length" if cut else "stop"}

    return lambda: nullcontext(Respondent(ask, 2000))


@pytest.mark.parametrize(
    ("new", "base", "passed"), [(0, 8, False), (5, 8, False), (0, 0, True), (6, None, True)]
)
def test_a_model_must_think_if_its_base_does(new, base, passed):
    sent = []
    assert keeps_thinking(thinker(new, sent), base is not None and thinker(base))[0] == passed
    assert set(sent) == {(True, 24)}


@pytest.mark.parametrize(("thoughts", "limits"), [(0, [64]), (2, [64, 2000])])
def test_thinking_is_off_and_only_a_model_that_ignores_that_gets_more_tokens(thoughts, limits):
    sent = []
    with thinker(thoughts, sent)() as respondent:
        assert respondent.send({"messages": []}).text == "Oslo."
    assert sent == [(False, limit) for limit in limits]
