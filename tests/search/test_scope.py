"""Questions on a whole chapter or book: which text they choose, and how it is read."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from shelftune.search import summaries
from shelftune.search.scope import scope_of
from shelftune.search.source import Source
from shelftune.search.summaries import Reading, tokens

SHELF = {
    ("tides.txt", "Tide Tables: A Guide", "Ada Quill"): [
        "CHAPTER I. The Moon",
        "CHAPTER II. Spring Tides",
        "CHAPTER II. Spring Tides > I: Causes",
        "CHAPTER III.",
        "CHAPTER XXI. Storm Surges",
        "Appendix A. Ports",
    ],
    ("bees.epub", "Keeping Bees", "Tom Hale"): [
        "Preface",
        "1. Hives > 1.1 Frames",
        "1. Hives > 1.2 Roofs",
        "2. Swarms",
    ],
    ("knots.md", "Knots", ""): ["Bends > Sheet bend", "Hitches > Clove hitch", "Loops"],
    ("c12.pdf", "Sailing (Chapter 12)", "Wu Lin"): ["Chapter 12. Tacking > § 12.3 Leeway"],
    ("c4.pdf", "Sailing (Chapter 4)", "Wu Lin"): ["Chapter 4. Rigging"],
    ("saga.txt", "Long Saga", ""): ["Part One > Chapter Five", "Part Two > Chapter Five"],
}


class Index:
    def __init__(self, shelf=SHELF):
        self._shelf = shelf

    def books(self):
        return [dict(zip(("path", "title", "author"), book, strict=True)) for book in self._shelf]

    def passages(self, path):
        ((_, title, author), trails), *_ = (e for e in self._shelf.items() if e[0][0] == path)
        return [
            Source(path, title, trail, (), f"{path.partition('.')[0]}{n}", "Text.", author=author)
            for n, trail in enumerate(trails)
        ]

    def has_phrase(self, phrase):
        return False


def scope(turns, books=(), index=None):
    *earlier, question = turns.split(" | ")
    index = index or Index()
    return scope_of(index, question, earlier, books, lambda *_: index.passages("tides.txt")[2:3])


def chosen(*arguments):
    found = scope(*arguments)
    return " ".join([found.task or "search", *(passage.id for passage in found.passages)])


TIDES = "tides0 tides1 tides2 tides3 tides4 tides5"


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ("Summarise chapter 2 of Tide Tables", "summary tides1 tides2"),
        ("summarize ch. two of quill in 3 bullet points", "summary tides1 tides2"),
        ("What is Quill's second chapter about?", "summary tides1 tides2"),
        ("Give me a summary of Chapter I in Tide Tables", "summary tides0"),
        ("Explain chapter twenty-one", "summary tides4"),
        ("Summarise chapters 1-3 of Quill", "summary tides0 tides1 tides2 tides3"),
        ("Summarise the last chapter of Quill", "summary tides4"),
        ("Summarise appendix A", "summary tides5"),
        ("Summarise the chapter on storm surges", "summary tides4"),
        ("Summarise the Swarms chapter", "summary bees3"),
        ("Summarise Hitches", "summary knots1"),
        ("Test me on chapter one of Keeping Bees, with 10 questions", "quiz bees1 bees2"),
        ("Give me 5 questions on Hale's chapter 2", "quiz bees3"),
        ("What are the key takeaways from Quill?", f"summary {TIDES}"),
        ("Summarise section 1.2", "summary bees2"),
        ("Summarise chapter 2 of Knots", "summary knots1"),
        ("Quiz me on chapter 12 of the Lin slides", "quiz c120"),
        ("Summarise the Lin slides", "summary c40 c120"),
        ("Summarise chapter 5 of part 2 of Long Saga", "summary saga1"),
        ("What is the main argument of Quill's book?", f"summary {TIDES}"),
        ("What is Tide Tables about?", f"summary {TIDES}"),
        ("Summarise Tide Tables. I have an exam tomorrow!", f"summary {TIDES}"),
        ("Summarise chapter 2 in Bees", "summary bees3"),
        ("Summarise the tide book", f"summary {TIDES}"),
        ("What does chapter 2 of Tide Tables say about the sun?", "search tides1 tides2"),
        ("Summarise what chapter 21 says about dikes", "search tides4"),
        ("Summarise chapter 2 | Keeping Bees", "summary bees3"),
        ("Quiz me on chapter 1 of Quill | And chapter 3?", "quiz tides3"),
        ("Summarise chapter 2 of Quill | Next chapter", "summary tides3"),
        ("Summarise chapter 1 of Quill | Thanks! | Now quiz me on it", "quiz tides0"),
        ("Quiz me on chapter 1 of Quill | 1. the sun 2. twice a day", "quiz tides0"),
        ("Quiz me on chapter 1 of Quill | What are the answers?", "quiz tides0"),
        ("Summarise chapter 1 of Quill | Now summarise the whole book", f"summary {TIDES}"),
        ("What does Hale say about smoke? | Summarise chapter 2", "summary bees3"),
        ("What causes a high tide? | Summarise that chapter", "summary tides1 tides2"),
    ],
)
def test_the_chapter_or_book_is_chosen(turns, expected):
    assert chosen(turns) == expected


def test_the_book_may_be_the_listed_one_or_the_only_one():
    assert chosen("Summarise chapter 3", ["Knots"]) == "summary knots2"
    only = Index(dict(list(SHELF.items())[:1]))
    assert chosen("What is the main argument?", (), only) == f"summary {TIDES}"
    assert "cannot find that book" in scope("Summarise chapter 2 of Moby Dick", (), only).reply


def test_a_title_picks_one_of_an_authors_books():
    shelf = Index(SHELF | {("w.txt", "Wind Charts", "Ada Quill"): ["Chapter 1. Gales"]})
    assert "Which book" in scope("Summarise chapter 1 of Quill", (), shelf).reply
    for title in ("Wind Charts", "Charts"):
        assert chosen(f"Summarise chapter 1 of Quill's {title}", (), shelf) == "summary w0"


@pytest.mark.parametrize(
    "turns",
    [
        "What is a spring tide?",
        "Summarise what Quill says about storms",
        "What is the main point of a queen excluder?",
        "What is Chapter 12 bankruptcy?",
        "What does it mean to cover?",
        "Which books mention honey?",
        "Which books mention Quill?",
        "What does the book I read say about wax?",
        "What is a swarm? | Summarise that",
        "Summarise chapter 2 of Quill | Why is the sky blue?",
        "Summarise chapter 2 of Quill | Thanks, that helps!",
        "Write a title for this chat. " * 12 + "USER: Summarise chapter 2 of Quill",
    ],
)
def test_other_questions_are_searched_as_ever(turns):
    assert scope(turns) is None


@pytest.mark.parametrize(
    ("question", "said", "unsaid"),
    [
        ("Which books do you have?", "6 books:\n- Tide Tables: A Guide, by Ada Quill", "Moon"),
        ("Which books are by Lin?", "2 books:\n- Sailing", "Bees"),
        ("Do you have anything by Hale?", "1 book:\n- Keeping Bees", "Sailing"),
        ("What chapters does Keeping Bees have?", "- 1. Hives\n- 2. Swarms", "Preface"),
        ("Summarise chapter 9 of Quill", "cannot find chapter 9 in Tide Tables", "Causes"),
        ("What does Quill say about ice in chapter 9?", "- CHAPTER XXI. Storm Surges", "Bees"),
        ("Summarise chapter 2", "Which book do you mean?", "Sailing"),
        ("Summarise the book", "- Keeping Bees, by Tom Hale", "Moon"),
        ("Summarise chapter 5 of Long Saga", "- Part Two > Chapter Five", "Bees"),
    ],
)
def test_what_there_is_gets_listed(question, said, unsaid):
    found = scope(question)
    assert said in found.reply and unsaid not in found.reply and not found.passages


def long_book(question):
    """Each chapter of Tide Tables as 30 passages, every one with a number of its own."""
    found = scope(question)
    passages = [
        replace(passage, id=f"{passage.id}-{n}", text=f"Fact {passage.id}-{n}. " + "Sea. " * 150)
        for passage in found.passages
        for n in range(30)
    ]
    return replace(found, passages=passages)


def read(found, context, model="one", reply=lambda prompt: "A summary. " * 30):
    reading, prompts = Reading.of(found, context), []

    async def ask(prompt):
        prompts.append(prompt)
        return reply(prompt)

    async def lines():
        return [line async for line in reading.read(model, ask)]

    with ThreadPoolExecutor(1) as thread:  # Playwright may hold this thread's event loop.
        return reading, prompts, thread.submit(asyncio.run, lines()).result()


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "SUMMARIES", tmp_path)


@pytest.mark.parametrize("context", [2048, 8192, 131072])
@pytest.mark.parametrize("reply", [lambda p: p, lambda p: "", lambda p: f"Note {len(p)}."])
def test_every_passage_is_read_and_everything_fits_whatever_the_model_says(store, context, reply):
    found = long_book("Summarise Tide Tables")
    reading, prompts, lines = read(found, context, reply=reply)
    assert set(re.findall(r"Fact (\S+)\.", " ".join(prompts))) == {p.id for p in found.passages}
    assert max(map(tokens, [*prompts, reading.prompt("Go")])) < 0.85 * context
    assert re.search(r"Tide Tables.*part (\d+) of \1\b", lines[-1])
    assert "\n\n".join(s.text for s in reading.sources) == "\n\n".join(
        p.text for p in found.passages
    )


def test_summaries_are_kept_by_their_text_and_model_and_a_book_reuses_its_chapters(store):
    chapter = long_book("Summarise chapter 1 of Quill")
    first, prompts, _ = read(chapter, 8192)
    assert len(prompts) > 1 and "A summary." in first.prompt("Go")
    renamed = replace(chapter, passages=[replace(p, title="New") for p in chapter.passages])
    again, repeated, _ = read(renamed, 8192)
    assert (again.shown, repeated) == (first.shown, [])
    assert len(read(chapter, 8192, "another")[1]) == len(prompts)
    edited = [replace(chapter.passages[0], text=chapter.passages[0].text.replace("Sea", "Sky"))]
    assert len(read(replace(chapter, passages=edited + chapter.passages[1:]), 8192)[1]) == 1
    assert "tides0-" not in " ".join(read(long_book("Summarise Tide Tables"), 8192)[1])


def test_a_source_that_spans_chapters_is_cited_from_the_first_to_the_last():
    sources = Reading.of(long_book("Summarise Tide Tables"), 2048).sources
    assert sources[0].chapter == "CHAPTER I. The Moon to CHAPTER II. Spring Tides"


def test_a_short_chapter_is_shown_whole(store):
    reading, prompts, lines = read(scope("Quiz me on chapter 2 of Quill"), 8192)
    assert prompts == lines == []
    assert "[2] Ada Quill, Tide Tables: A Guide, CHAPTER II. Spring Tides > I: Causes\n" in (
        reading.prompt("Go")
    )
