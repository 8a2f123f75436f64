"""Search beside rank-bm25: how often each finds the answer, and what it costs as a shelf grows.

    python benchmarks/search.py BOOKS QUESTIONS.jsonl... [--work DIR] [--scale [CHARS]]

It needs `pip install rank-bm25`, which is given the same passages, stemmed and without common
words. With --scale, the books are repeated to 10 million characters, and 300 of the questions are
timed. The copies reuse the books' vectors, so embedding is timed on a sample.
The last line is JSON.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
import snowballstemmer
from rank_bm25 import BM25Okapi
from shelves import RELEVANT, build_index, kept_passages

from shelftune.config.model import Search
from shelftune.evaluate.questions import Question, read_questions
from shelftune.runtime.files import remove, write_json
from shelftune.search.index import INDEX, SearchIndex
from shelftune.search.indexing import choose_embedding_model, editing, update_books
from shelftune.search.models import SearchEncoder
from shelftune.search.query import word_list
from shelftune.search.ranking import Library
from shelftune.select.passage import selections
from shelftune.text.matching import mentions

SHELF_CHARS = 10_000_000
TIMED_QUESTIONS = 300
EMBEDDED_CHUNKS = 64
SERVER_THREADS = 8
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

    def ours(**keys: Any) -> Finder:
        search = Library(Search(**keys)).search
        return lambda asked: [source.text for source in search(asked)[:3]]

    finders = {
        "rank-bm25": peer(RELEVANT),
        "words": ours(min_score=-99, dense=False),
        "words and meaning": ours(min_score=-99),
        "default": ours(),
    }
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

    def clocks() -> tuple[float, float]:
        children = os.times()
        used = time.process_time() + children.children_user + children.children_system
        return time.perf_counter(), used

    (started, used), _, (ended, spent) = clocks(), work(), clocks()
    return round(ended - started, 3), round(spent - used, 3)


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
    """In a process of its own, for its memory. Threads take turns, as in a server."""
    finders: list[Callable[[str], object]] = []
    if who == "rank-bm25":
        indexing = timed(lambda: finders.append(peer(manifest)))
    else:
        indexing = index_copies(manifest, path := manifest.with_suffix(".sqlite"))
        finders.append(Library(Search(), path).search)
    threads = cycle([ThreadPoolExecutor(1) for _ in range(SERVER_THREADS)])
    searches, memory = [], []
    for question in questions:
        searches.append(next(threads).submit(timed, partial(finders[0], question)).result())
        memory.append(psutil.Process().memory_info().rss // 2**20)
    return {
        "index seconds": indexing,
        "search seconds": [statistics.median(column) for column in zip(*searches[1:], strict=True)],
        "MB after each 50 searches": memory[49::50],
    }


def cold_search(index: Path, question: str) -> tuple[float, float]:
    """The whole command, in a folder that has only this index."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        (Path(folder) / INDEX).parent.mkdir()
        (Path(folder) / INDEX).hardlink_to(index)
        command = [str(Path(sys.executable).with_name("shelftune")), "search", question]
        return timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def embedding_seconds(chars: int) -> list[int]:
    chunks = SearchIndex(INDEX).chunks(range(1, EMBEDDED_CHUNKS + 1))
    encoder = SearchEncoder(Search().embedding_model, use_gpu=True)
    encoder.vectors(["Load the model."])
    seconds = timed(lambda: encoder.vectors([chunk.for_models for chunk in chunks]))
    return [round(each * chars / sum(len(chunk.quote) for chunk in chunks)) for each in seconds]


def scale(questions: Sequence[str], chars: int) -> dict[str, Any]:
    results: dict[str, Any] = {}
    manifest = repeated_shelf(chars)
    for who in ("shelftune", "rank-bm25"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            results[who] = pool.submit(cost, who, manifest, questions).result()
        print(f"{who:10}{results[who]}", flush=True)
    results["CPU time over rank-bm25's"] = {
        name: round(results["shelftune"][name][1] / max(results["rank-bm25"][name][1], 0.001), 1)
        for name in ("index seconds", "search seconds")
    }
    results["cold search seconds"] = cold_search(manifest.with_suffix(".sqlite"), questions[0])
    return results | {"embedding seconds, from a sample": embedding_seconds(chars)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=lambda name: Path(name).resolve())
    parser.add_argument("questions", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--work", type=Path, help="keep the index here, and go on from it")
    parser.add_argument(
        "--scale", type=int, nargs="?", const=SHELF_CHARS, metavar="CHARS", help="measure cost"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := arguments.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(work)
        build_index(arguments.books)
        asked = [case.question for file in arguments.questions for case in read_questions(file)]
        if arguments.scale:
            results = scale(asked[:TIMED_QUESTIONS], arguments.scale)
        else:
            results = compare(arguments.questions)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
