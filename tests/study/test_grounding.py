import pytest

from shelftune.study import grounding
from shelftune.study.passages import passages, ranked

TEXT = (
    "# Chapter 2. The Harrow Mill\n\n"
    "The Harrow Mill was built in 1,804 by Edda Voss. It grinds twelve sacks of rye a day. "
    "Millers never work on Sundays. Why not? See:\n\n```\nx = grind(the, rye, today)\n```\n\n"
    "| 1 | 2 | 3 | 4 | 5 |"
)
(PASSAGE,) = passages([{"id": "r", "text": TEXT}])
BUILT, GRINDS, RESTS = PASSAGE.facts


def test_facts_are_statements_and_know_what_they_lean_on():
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
    assert [(p.row, p.is_code) for p in passages(rows)] == [("a", False), ("d", True)]


def test_facts_rank_above_filler_and_a_new_book_reorders_nothing():
    filler = "Well, we might as well go along and look around for a little while"
    rows = [{"id": str(n), "text": f"{filler} {'more ' * n}."} for n in range(5)]
    before = ranked(passages(rows))
    after = ranked(passages([*rows, {"id": "r", "text": TEXT}]))
    assert after == [PASSAGE, *before]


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
    ("fact", "restatement", "fault"),
    [
        (GRINDS, "Each day the Harrow Mill grinds 12 sacks of rye.", None),
        (GRINDS, "Each day the Harrow Mill grinds 20 sacks of rye.", "number not in the passage"),
        (GRINDS, "Each day the Harrow Mill grinds sacks of rye.", "changes the fact"),
        (RESTS, "On Sundays, millers work.", "changes the fact"),
        (RESTS, "Millers never work on Sundays.", "repeated"),
        (RESTS, "Millers never work on", "malformed"),
    ],
)
def test_restatements(fact, restatement, fault):
    assert grounding.fault_in_restatement(restatement, fact, PASSAGE) == fault


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Edda Voss built the Harrow Mill.", None),
        ("Edda Marsh built the Harrow Mill.", "name not in the passage"),
        ("Edda Voss built the mill in twelve days.", "number not in the passage"),
        ("Edda Voss never built the Harrow Mill.", "changes the fact"),
        ("A wealthy local farming family built it.", "not supported by the passage"),
        ("The Harrow Mill was built.", "does not answer"),
    ],
)
def test_answers(answer, fault):
    question = "Who built the Harrow Mill?"
    assert grounding.fault_in_answer(answer, question, BUILT, PASSAGE.source) == fault
