"""Search beside rank-bm25: how often each finds the answer, and what it costs as a shelf grows.

    python benchmarks/search.py BOOKS QUESTIONS.jsonl... [--work DIR] [--scale]

It needs `pip install rank-bm25`, which is given the same passages, stemmed and without common
words. With --scale, the books are repeated to 10 and 100 million characters, and the first file's
questions are timed on both. The last line is JSON.
"""

import argparse
import json
import os
import re
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import snowballstemmer
from rank_bm25 import BM25Okapi
from shelves import RELEVANT, build_index, kept_passages

from shelftune.config.model import Search
from shelftune.evaluate.questions import Question, read_questions
from shelftune.runtime.files import remove, write_json
from shelftune.search.index import INDEX
from shelftune.search.indexing import choose_embedding_model, editing, update_books
from shelftune.search.query import word_list
from shelftune.search.ranking import Library
from shelftune.select.passage import selections
from shelftune.text.matching import mentions

SHELF_CHARS = 10_000_000
TIMED_QUESTIONS = 20
Finder = Callable[[str], list[str]]
"""From a question to the best three passages."""


def peer(manifest: Path) -> Finder:
    stem = cache(snowballstemmer.stemmer("english").stemWord)

    def tokens(text: str) -> list[str]:
        return [stem(w) for w in re.findall(r"\w+", text.lower()) if w not in word_list("common")]

    texts = [passage.text for passage in kept_passages(manifest)]
    ranker = BM25Okapi([tokens(text) for text in texts])
    return lambda question: list(ranker.get_top_n(tokens(question), texts, 3))


def accuracy(questions: Sequence[Question], find: Finder) -> dict[str, int]:
    holds = [[mentions(text, q.answers) for text in find(q.question)] for q in questions]
    return {
        "first": sum(any(found[:1]) for found in holds),
        "among three": sum(map(any, holds)),
        "found any": sum(map(bool, holds)),
        "of": len(questions),
    }


def compare(files: Sequence[Path]) -> dict[str, Any]:
    """The peer never finds that nothing fits, so ours is also ranked without that cut."""
    settings = Search(min_score=-99)
    libraries = {
        "words": Library(settings.model_copy(update={"dense": False})),
        "words and meaning": Library(settings),
    }
    searches = {name: cache(library.search) for name, library in libraries.items()}

    def ours(name: str, least: float) -> Finder:
        return lambda asked: [s.text for s in searches[name](asked) if (s.score or 0) >= least]

    finders = {"rank-bm25": peer(RELEVANT)} | {name: ours(name, -99) for name in libraries}
    finders["default"] = ours("words and meaning", Search().min_score)
    results: dict[str, Any] = {}
    for file in files:
        for name, find in finders.items():
            found = results.setdefault(file.stem, {})[name] = accuracy(read_questions(file), find)
            print(f"{file.stem:16}{name:20}{found}", flush=True)
    return results


def repeated_shelf(chars: int) -> Path:
    """Every copy matches each query, which is the hardest case for an index of words."""
    books = [book for book in selections(RELEVANT) if book.text]
    count = -(-chars // sum(book.kept_chars for book in books))
    copies = [asdict(replace(b, path=f"{n}/{b.path}")) for n in range(count) for b in books]
    write_json(
        manifest := RELEVANT.with_name(f"{chars}.json"), {"documents": copies, "dropped": []}
    )
    return manifest


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """By the clock, and summed over the cores, which other work changes much less."""
    started, used = time.perf_counter(), time.process_time()
    work()
    return round(time.perf_counter() - started, 3), round(time.process_time() - used, 3)


def index_copies(manifest: Path, path: Path) -> tuple[float, float]:
    """Times the index of words. The copies then take their vectors from the original books."""

    def write() -> None:
        with editing(path) as database:
            update_books(database, manifest, selections(manifest))

    remove(path)
    seconds = timed(write)
    with editing(path) as database:
        choose_embedding_model(database, Library(Search()).index.embedding_model)
        database.execute("ATTACH ? AS original", [str(INDEX)])
        database.execute("INSERT INTO vectors SELECT * FROM original.vectors")
    return seconds


def cost(who: str, manifest: Path, questions: Sequence[str]) -> dict[str, Any]:
    """In a process of its own, for its memory."""
    finders: list[Callable[[str], object]] = []
    if who == "rank-bm25":
        indexing = timed(lambda: finders.append(peer(manifest)))
    else:
        indexing = index_copies(manifest, path := manifest.with_suffix(".sqlite"))
        finders.append(Library(Search(), path).search)
    first, *searches = (timed(lambda: finders[0](question)) for question in questions)  # noqa: B023
    return {
        "index seconds": indexing,
        "first search seconds": first,
        "search seconds": [statistics.median(column) for column in zip(*searches, strict=True)],
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def scale(questions: Sequence[str]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for chars in (SHELF_CHARS, 10 * SHELF_CHARS):
        manifest = repeated_shelf(chars)
        for who in ("shelftune", "rank-bm25"):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                found = pool.submit(cost, who, manifest, questions).result()
            results.setdefault(who, {})[chars] = found
            print(f"{chars:<12,} {who:10}{found}", flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=lambda name: Path(name).resolve())
    parser.add_argument("questions", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--work", type=Path, help="keep the index here, and go on from it")
    parser.add_argument("--scale", action="store_true", help="measure cost, and not accuracy")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := arguments.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(work)
        build_index(arguments.books)
        asked = [case.question for case in read_questions(arguments.questions[0])]
        results = (
            scale(asked[: TIMED_QUESTIONS + 1]) if arguments.scale else compare(arguments.questions)
        )
    print(json.dumps(results))


if __name__ == "__main__":
    main()
