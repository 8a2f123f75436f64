import pytest

from shelftune.study import grounding
from shelftune.study.methods.questions import EXCHANGE
from shelftune.study.passages import book_passages
from shelftune.study.teachers.prompt import tasks

TEXT = (
    "# Chapter 2. The Harrow Mill\n\n"
    "The Harrow Mill was built in 1,804 by Edda Voss. It grinds twelve sacks of rye a day. "
    "Millers never work on Sundays. Why not? See:\n\n```\nx = grind(the, rye, today)\n```\n\n"
    "| 1 | 2 | 3 | 4 | 5 |"
)
(PASSAGE,) = book_passages([{"id": "r", "text": TEXT}])
BUILT, GRINDS, RESTS, LISTING = PASSAGE.facts


def test_facts_are_statements_and_know_what_they_refer_to():
    assert (BUILT.topic, GRINDS.topic) == ("The Harrow Mill", BUILT.text)
    assert RESTS.text == "Millers never work on Sundays."


def test_overlapping_rows_are_studied_once_and_users_chats_not_at_all():
    code = [
        {"role": "user", "content": "Show `f`."},
        {"role": "assistant", "content": "def f(): 1"},
    ]
    rows = [
        {"id": "a", "text": TEXT},
        {"id": "b", "text": TEXT},
        {"id": "c", "kind": "record", "messages": code},
        {"id": "d", "kind": "code", "messages": code},
    ]
    assert [(p.row, p.is_code) for p in book_passages(rows)] == [("d", True), ("a", False)]


@pytest.mark.parametrize(
    ("question", "fault"),
    [
        ("Who built the Harrow Mill?", None),
        ("Was the mill built in 1804?", None),
        ("Who built the Harrow Mill", "malformed"),
        ("When was it built?", "does not stand alone"),
        ("Who built the mill, according to the passage?", "does not stand alone"),
        ("Was the Harrow Mill built in 1904?", "number not in the passage"),
        ("When was the Harrow Mill built by Tom?", "name not in the passage"),
        ("Where is the Harrow Mill?", "not about its sentence"),
        ("Which sacks of rye was Harrow Mill built for?", "not about its sentence"),
    ],
)
def test_questions(question, fault):
    assert grounding.fault_in_question(question, BUILT, PASSAGE) == fault


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Edda Voss built the Harrow Mill.", None),
        ("Edda Marsh built the Harrow Mill.", "name not in the passage"),
        ("Edda Voss built the mill in 40 days.", "number not in the passage"),
        ("Edda Voss never built the Harrow Mill.", "changes the fact"),
        ("Edda Voss built the", "malformed"),
        ("A wealthy local farming family built it.", "not supported by the passage"),
        ("The Harrow Mill was built.", "does not answer"),
    ],
)
def test_answers(answer, fault):
    question = "Who built the Harrow Mill?"
    assert grounding.fault_in_exchange(question, answer, PASSAGE) == fault


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("A covered call limits the upside of the stock.", None),
        ("A covered call does not limit the upside of the stock.", "changes the fact"),
        ("A covered call doesn't limit the upside.", "changes the fact"),
        ("A covered call does not limit the loss.", None),
        ("A covered call limits the loss.", "changes the fact"),
        ("It limits the upside of the stock. It does not limit the loss.", None),
    ],
)
def test_an_answer_may_neither_add_nor_drop_a_negation(answer, fault):
    text = "A covered call limits the upside of the stock. A covered call does not limit the loss."
    (passage,) = book_passages([{"id": "a", "text": text}])
    assert grounding.fault_in_exchange("What does a covered call do?", answer, passage) == fault


@pytest.mark.parametrize("example", tasks("study/passage_prompts.yaml")["exchanges"]["examples"])
def test_the_answers_that_the_teacher_is_shown_keep_their_negations(example):
    (passage,) = book_passages(
        [{"id": "a", "text": f"# {example['Topic']}\n\n{example['Passage']}"}]
    )
    exchanges = EXCHANGE.findall(example["Questions"])
    faults = [grounding.fault_in_exchange(q, a, passage) for _, q, a in exchanges]
    assert None in faults and "changes the fact" not in faults
