"""The shipped cases must be unseen in training, and answerable."""

import re
from pathlib import Path

import pytest

import shelftune.train.rehearsal
from shelftune.evaluate.knowledge import UNANSWERABLE, admits_ignorance, general_questions
from shelftune.evaluate.questions import read_questions
from shelftune.evaluate.retrieval import Index
from shelftune.evaluate.run import TOOL_KINDS
from shelftune.evaluate.suite import warnings
from shelftune.folders import BUNDLE
from shelftune.publish import cases
from shelftune.publish.asking import Said
from shelftune.publish.cases import Case, call_cases, tool_cases
from shelftune.runtime.files import read_data
from shelftune.text.matching import mentions
from shelftune.train.rehearsal.wording import wording

REHEARSAL = sorted(Path(shelftune.train.rehearsal.__file__).parent.glob("*.yaml"))
REHEARSAL.remove(Path(shelftune.train.rehearsal.__file__).with_name("held_out.yaml"))
TOOLS = read_data(cases.__file__, "tool_cases.yaml")["tools"]


def texts(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [t for item in value for t in texts(item)] if isinstance(value, list) else [str(value)]


def letters(text):
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


REHEARSED = [text for path in REHEARSAL for text in texts(wording(path.stem))]


def pattern(template):
    """A gap stands for any of its fillers, or, if it has none, for any word."""
    spelled = letters(re.sub(r"\{(\w+)\}", r" gap\1 ", template))
    fillers = {gap: "|".join(map(letters, fill)) for gap, fill in wording("fillers").items()}
    fillers |= {"a": r"\d+", "b": r"\d+"}
    return re.sub(r"gap(\w+)", lambda gap: "({})".format(fillers.get(gap[1], r"\w+")), spelled)


def test_no_tool_is_rehearsed():
    spelled = {letters(name).replace(" ", "") for text in REHEARSED for name in text.split("|")}
    invented = {v + n for v in wording("tools")["verbs"] for n in wording("tools")["nouns"]}
    assert "getforecast" in spelled
    assert not {name.replace("_", "") for name in TOOLS} & (spelled | invented)


def test_no_question_is_rehearsed():
    asked = [case.question for case in general_questions()] + UNANSWERABLE["questions"]
    asked += [case.request for case in call_cases() + tool_cases(*TOOL_KINDS)]
    patterns = [pattern(t) for t in REHEARSED if len(re.sub(r"\{\w+\}", "", t).split()) > 2]
    rehearsed = re.compile("|".join(patterns))
    assert rehearsed.fullmatch(letters("What is 3 times 4?"))
    assert rehearsed.fullmatch(letters("What is the capital of Peru?"))
    assert not [question for question in asked if rehearsed.fullmatch(letters(question))]


def test_no_general_question_holds_its_answer():
    assert len(general_questions()) >= 40
    assert [q for q in general_questions() if mentions(q.question, q.answers)] == []
    assert not any(map(admits_ignorance, UNANSWERABLE["questions"]))


def test_single_calls_are_many_and_varied():
    single = [case.call for case in tool_cases("single_call")]
    assert len({call["name"] for call in single}) >= 20
    types = {type(value) for call in single for value in call["arguments"].values()}
    assert types == {str, int, float, bool, list}


def test_an_expected_call_fits_its_tool_and_its_request():
    for case in call_cases():
        tools = {tool["function"]["name"]: tool["function"] for tool in case.chat.tools}
        arguments = case.call["arguments"]
        assert set(arguments) == set(tools[case.call["name"]]["parameters"]["required"])
        values = texts([value for value in arguments.values() if not isinstance(value, bool)])
        assert all(mentions(case.request, [value]) for value in values)


ARGUMENTS = {"n": 1, "on": True, "towns": ["New York"]}
CALL = Case("", None, {"name": "f", "arguments": ARGUMENTS})


@pytest.mark.parametrize(
    ("name", "changes", "right"),
    [
        ("f", {}, True),
        ("f", {"n": 1.0, "towns": ["new york"]}, True),
        ("g", {}, False),
        ("f", {"n": "1"}, False),
        ("f", {"n": True}, False),
        ("f", {"on": 1}, False),
        ("f", {"towns": "New York"}, False),
        ("f", {"towns": ["New York", "Oslo"]}, False),
        ("f", {"extra": 1}, False),
    ],
)
def test_marking_a_call(name, changes, right):
    call = {"name": name, "arguments": ARGUMENTS | changes}
    assert CALL.is_right(Said("", True, [call])) is right
    assert not CALL.is_right(Said("", True, [call, call]))


def test_marking_words():
    call = [{"name": "f", "arguments": {}}]
    chat, after = Case("Hello", None), Case("", None, answers=["7"])
    assert chat.is_right(Said("Hello.", True))
    assert after.is_right(Said("It is seven.", True))
    for wrong in (Said("", True), Said("7", True, call), Said('<tool_call>{"n": 7', False)):
        assert not chat.is_right(wrong)
        assert not after.is_right(wrong)
    assert not after.is_right(Said("It is 8.", True))


def test_the_sample_questions_are_answered_by_the_handbook():
    handbook = (BUNDLE / "examples/source/handbook.md").read_text("utf-8")
    index = Index([{"id": "row", "text": handbook}])
    questions = [index.with_source(q) for q in read_questions(BUNDLE / "examples/questions.jsonl")]
    assert warnings(questions, [{"text": handbook}]) == []
