import re
from random import Random

from shelftune.models.chat.messages import message
from shelftune.runtime.files import read_data
from shelftune.search.prompt import passages_prompt, reading_prompt
from shelftune.search.source import Source
from shelftune.train import reading as module
from shelftune.train.reading import reading_rows
from shelftune.train.rehearsal.wording import wording

FACTS = {
    f"How many sacks does the {name} Mill grind?": f"The {name} Mill grinds {n + 20} sacks a day."
    for n, name in enumerate(["Ash", "Elm", "Yew", "Oak", "Fir", "Box", "Bay", "Lime"])
}
DATASET = [{"id": "r", "text": "# Mills\n\n" + " ".join(FACTS.values())}]


WRITTEN = {
    q: re.sub(r"The (.*) grinds (\d+).*", r"\2 sacks, at the \1.", a) for q, a in FACTS.items()
}


def rows(answers, chars):
    study = [
        {"kind": "question", "row": "r", "messages": [message("user", q), message("assistant", a)]}
        for q, a in answers.items()
    ]
    reading, rng = reading_rows(DATASET, study, chars), Random(0)
    return [[entry["content"] for entry in reading.messages(rng)] for _ in range(300)]


def exchanges(answers=FACTS):
    for prompt, answer in rows(answers, 0):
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


def test_a_teachers_own_answers_are_kept_and_follow_the_changed_excerpt():
    for question, excerpts, answer in exchanges(WRITTEN):
        assert question in FACTS
        assert all(text.count(".") == 1 for text in excerpts)
        if answer not in wording("reading")["declines"]:
            count, mill = re.fullmatch(r"(\d+) sacks, at the (.*)\.", answer).groups()
            assert any(f"{mill} grinds {count} sacks" in text for text in excerpts)


def test_a_capable_model_learns_chats_prompt_with_true_marks_and_refusals():
    words, seen = read_data(module.__file__, "reading_passages.yaml"), set()
    for prompt, answer in rows(WRITTEN, 130):
        shown = re.findall(r'^\[\d] (.*)\n"""\n(.*)\n"""', prompt, re.M)
        question = prompt.rpartition("\n")[2]
        sources = [Source("book.pdf", place, "", (), "", text) for place, text in shown]
        assert prompt == passages_prompt(question, sources)
        asked = re.findall(r"the (\w+ Mill)", question)
        claims = re.findall(r"(\d+) sacks, at the (\w+ Mill) \[(\d)]\.", answer)
        for count, mill, number in claims:
            assert f"{mill} grinds {count} sacks" in sources[int(number) - 1].text
            seen |= {f"mark {number}", f"{len(claims)} claims"}
            seen |= {"contradicting"} if f"{mill} grinds {count}" not in str(FACTS) else set()
        if len(claims) < len(asked):
            assert answer in words["declines"] or answer.endswith(words["partly"])
            assert f"{asked[-1]} grinds" not in prompt
            seen.add("partly" if claims else "lacking")
    marks = {f"mark {n}" for n in range(1, 5)}
    assert seen >= marks | {"1 claims", "2 claims", "contradicting", "partly", "lacking"}


def test_an_answer_that_its_passage_does_not_support_is_never_marked():
    invented = dict.fromkeys(FACTS, "Flour keeps best in cool cellars.")
    assert not any("cellars" in answer for _, answer in rows(invented, 130))


def test_a_dataset_of_conversations_has_nothing_to_read():
    assert not reading_rows([{"id": "r", "messages": [message("user", "Hi")]}], [], 0).sentences
