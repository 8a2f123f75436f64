import re
from random import Random

import pytest

from shelftune.models.chat.messages import message
from shelftune.search.prompt import reading_prompt
from shelftune.train.reading import ReadingRows
from shelftune.train.rehearsal.wording import wording

FACTS = {
    f"How many sacks does the {name} Mill grind?": f"The {name} Mill grinds {n + 20} sacks a day."
    for n, name in enumerate(["Ash", "Elm", "Yew", "Oak", "Fir", "Box", "Bay", "Lime"])
}
DATASET = [{"id": "r", "text": "# Mills\n\n" + " ".join(FACTS.values())}]


def exchanges(answers=FACTS, chars=0):
    study = [
        {"kind": "question", "row": "r", "messages": [message("user", q), message("assistant", a)]}
        for q, a in answers.items()
    ]
    reading, rng = ReadingRows(DATASET, study, chars), Random(0)
    for _ in range(300):
        prompt, answer = (entry["content"] for entry in reading.messages(rng))
        excerpts, question = re.findall(r"^\d\. (.*)", prompt, re.M), prompt.rpartition("\n")[2]
        assert prompt == reading_prompt(question, excerpts)
        yield question, excerpts, answer


def test_the_answer_is_the_excerpts_even_against_the_book_or_else_a_refusal():
    seen = set()
    for question, excerpts, answer in exchanges():
        if answer in wording("reading")["declines"]:
            assert FACTS.get(question) not in excerpts
            seen.add("lacking")
            continue
        seen.add(f"place {excerpts.index(answer)}")
        if question in FACTS and answer != FACTS[question]:
            assert FACTS[question] not in excerpts
            assert re.sub(r"\d", "", answer) == re.sub(r"\d", "", FACTS[question])
            seen.add("contradicting")
    assert seen == {"lacking", "contradicting", "place 0", "place 1", "place 2"}


@pytest.mark.parametrize("chars", [0, 130])
def test_a_teachers_own_answers_are_kept_and_follow_the_changed_excerpt(chars):
    written = {
        q: re.sub(r"The (.*) grinds (\d+).*", r"\2 sacks, at the \1.", a) for q, a in FACTS.items()
    }
    for question, excerpts, answer in exchanges(written, chars):
        assert question in FACTS
        assert all((text.count(".") > 1) == bool(chars) for text in excerpts)
        if answer not in wording("reading")["declines"]:
            count, mill = re.fullmatch(r"(\d+) sacks, at the (.*)\.", answer).groups()
            assert any(f"{mill} grinds {count} sacks" in text for text in excerpts)


def test_a_dataset_of_conversations_has_nothing_to_read():
    assert not ReadingRows([{"id": "r", "messages": [message("user", "Hi")]}], [], 0).sentences
