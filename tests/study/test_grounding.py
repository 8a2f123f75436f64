import pytest

from shelftune.study import grounding
from shelftune.study.passages import book_passages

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
