from itertools import groupby

import pytest

from shelftune.models.chat.catalogue import format_for
from shelftune.models.chat.tokens import ChatTokenizer
from shelftune.study.grounding import fault_in_test
from shelftune.study.methods import questions
from shelftune.study.mix import Mix
from shelftune.study.order import spread
from shelftune.study.passages import book_passages

MANUAL = """# The Mill

## Running it

The wheel turns 12 times a minute. It stops in frost. Start it like this:

```sh
sluice --open 3

wheel --release
```

| Stone | Weight | Grain |
|---|---|---|
| Upper | 400 kg | rye |
| Lower | | oats |

The power is then:

P = 2 * t"""


def chapter(name, count, **keys):
    text = "\n\n".join(
        f"The {name} gauge {n} shows the {name} level. " + f"Keepers note {name} daily, {n}. " * 20
        for n in range(count)
    )
    return {"id": name, "text": f"## {name}\n\n{text}", **keys}


def test_commands_tables_and_formulas_are_facts_that_stand_alone():
    (passage,) = book_passages([{"id": "a", "text": MANUAL}])
    assert passage.heading == "The Mill: Running it" and "Start it like this:" in passage.text
    topics = {fact.text: fact.topic for fact in passage.facts}
    assert topics["```sh\nsluice --open 3\n\nwheel --release\n```"] == "Start it like this:"
    assert {"Stone: Upper; Weight: 400 kg; Grain: rye", "Stone: Lower; Grain: oats"} <= set(topics)
    assert topics["P = 2 * t"] == "The power is then:"


def test_a_heading_carries_over_and_an_overlap_is_studied_once():
    rows = [
        {"id": "a", "text": "# Tides\n\nSpring tides come twice a month. Neap tides are weak."},
        {"id": "b", "text": "Neap tides are weak. Slack water lasts some minutes."},
    ]
    second = book_passages(rows)[1]
    assert (second.heading, second.text) == ("Tides", "Slack water lasts some minutes.")


def test_a_short_budget_reaches_every_book_and_chapter_and_a_new_book_reorders_none():
    long = book_passages([chapter("river", 30), chapter("weir", 3), chapter("pond", 3)])
    short, added = (book_passages([chapter(name, 2)]) for name in ("dam", "lock"))
    order = spread([long, short])
    assert {passage.row for passage in order[:4]} == {"river", "weir", "pond", "dam"}
    assert [passage for passage in spread([added, long, short]) if passage not in added] == order


def test_what_is_marked_first_is_studied_first():
    book = book_passages([chapter("river", 3), chapter("weir", 3, first=True)])
    assert [row for row, _ in groupby(passage.row for passage in spread([book]))] == [
        "weir",
        "river",
    ]


def test_a_books_own_subject_comes_before_its_trivia():
    texts = ["Ann Lee wrote it in Leeds in 1981.", "Port Royal had 400 ships by 1690."]
    texts += [f"With sudo a user {verb} as root." for verb in ("edits", "installs", "reboots")]
    book = book_passages({"id": text, "text": text} for text in texts)
    assert "sudo" in spread([book])[0].text


class Teacher:
    def __init__(self, reply):
        self.reply = reply

    def generate(self, prompts):
        return [self.reply] * len(prompts)


@pytest.mark.parametrize("method", ["questions", "cues"])
def test_a_sentence_that_refers_to_another_answers_with_it(tiny_base, method):
    named, referring = "Ottilie Brandvold built the mill.", "She painted its sluice gate green."
    (passage,) = book_passages([{"id": "a", "text": f"{named} {referring}"}])
    (written,) = questions.generate([passage], Teacher("Who painted the sluice gate green?"))
    mix = Mix(ChatTokenizer(tiny_base.folder, format_for(tiny_base)), [method], 80)
    rows = mix.study(passage, written).rows
    chats = [[said["content"] for said in row["messages"]] for row in rows[1:]]
    assert {chat[1] for chat in chats} - {named} == {f"{named} {referring}"}
    assert all(chat[1::2] == [named, referring] for chat in chats if len(chat) > 2)


@pytest.mark.parametrize("methods", [["questions"], ["cues"], ["questions", "cues"]])
def test_a_passage_fills_its_token_budget_and_no_more(tiny_base, methods):
    tokenizer = ChatTokenizer(tiny_base.folder, format_for(tiny_base))
    (passage,) = book_passages([{"id": "a", "text": MANUAL}])
    (written,) = questions.generate([passage], Teacher("How often does the wheel turn?"))
    rows = Mix(tokenizer, methods, 12).study(passage, written).rows
    tokens = len(tokenizer.document(rows[0]["text"]))
    tokens += sum(len(tokenizer.conversation(row["messages"])[0][0]) for row in rows[1:])
    assert 9.5 < tokens / len(tokenizer.plain(passage.text)) <= 12
    assert len({row["kind"] for row in rows}) == 1 + len(methods)
    assert rows == Mix(tokenizer, methods, 12).study(passage, written).rows


@pytest.mark.parametrize(
    ("question", "answer", "fault"),
    [
        ("How many sacks does the Ash Mill grind?", "12", None),
        ("The Ash Mill grinds sacks?", "12", "asks for nothing"),
        ("What does the Ash Mill grind for the?", "rye", "malformed"),
        ("What is (the Ash Mill?", "rye", "malformed"),
        ("Who built the Ash Mill?", "1832", "asks for something else"),
        ("How many sacks does the Ash Mill grind?", "rye", "asks for something else"),
        ("Which mill is the Ash Mill?", "Ash", "holds its answer"),
    ],
)
def test_a_test_question_must_be_whole_and_ask_for_its_answer(question, answer, fault):
    assert fault_in_test(question, answer) == fault
