import pytest

from shelftune.evaluate.knowledge import recall
from shelftune.evaluate.questions import Question
from shelftune.evaluate.retrieval import Index
from shelftune.publish.asking import Respondent
from shelftune.search.spans import CHUNK_CHARS

ROWS = [
    *({"id": f"filler{n}", "text": f"The desk has rule number {n}."} for n in range(10)),
    {"id": "hedge", "text": "# Hedges\n\nThe desk hedges {daily} at noon."},
    {"id": "again", "text": "# Hedges\n\nThe desk hedges {daily} at noon."},
    {"id": "chat", "messages": [{"role": "user", "content": "The mascot is Basalt."}]},
    {"id": "japanese", "text": "創業者は田中です。"},
    {"id": "long", "text": "Some filler comes here. " * 200 + "The ledger is green."},
]


@pytest.fixture(scope="module")
def index():
    return Index(ROWS)


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ("When is the desk hedging?", "at noon"),
        ('What is "the mascot" AND NOT (x*)?', "Basalt"),
        ("創業者は誰ですか", "田中"),
        ("What colour is the ledger?", "green"),
    ],
)
def test_the_best_passage_comes_first_and_once(index, question, found):
    best, *others = index.search(question)
    assert found in best.text and len(best.text) <= 1.1 * CHUNK_CHARS
    assert not any(found in other.text for other in others)


def test_nothing_to_find(index):
    assert index.search("???") == index.search("zebra") == Index([]).search("desk") == []


def test_a_source_must_hold_the_answer(index):
    assert index.with_source(Question("Who is the desk's pet?", ("basalt",))).row == "chat"
    assert not index.with_source(Question("Who is the mascot?", ("Granite",))).source


def test_passages_reach_the_model_only_with_an_index(index):
    def reader(_, request):
        seen = "{daily} at noon" in request["messages"][0]["content"]
        return {"message": {"content": "At noon." if seen else "Never."}, "done_reason": "stop"}

    question = Question("When does the desk hedge?", ("noon",))
    assert not recall(Respondent(reader), question).right
    assert recall(Respondent(reader), question, index).right


def test_a_long_source_sentence_is_not_cut_off():
    sentence = "The desk " + "very " * 80 + "much likes Basalt."

    def reciter(_, request):
        said = sentence.split()[: request["options"]["num_predict"]]
        return {"message": {"content": " ".join(said)}}

    question = Question("What does the desk like?", ("Basalt",), f"It is old. {sentence}")
    assert recall(Respondent(reciter), question).right
