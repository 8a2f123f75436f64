"""Time the data stages on a folder of books. The last line of output is JSON.

    python benchmarks/data.py BOOKS

Every build is a real `snakemake dataset.jsonl` in a scratch folder, with OCR off.
"""

import argparse
import contextlib
import json
import logging
import os
import random
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pypdf
from bs4 import BeautifulSoup
from ebooklib import ITEM_DOCUMENT, epub

from shelftune.folders import BUNDLE


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    """Summed over the cores. Other work on the machine changes it much less."""
    peak_mb: float
    """Of Snakemake and all its children together."""
    files_read: int


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def build(work: Path, topic: str | None) -> Run:
    settings = work / "settings.yaml"
    settings.write_text(json.dumps({"library": "books", "topic": topic, "extract": {"ocr": False}}))
    command = [sys.executable, "-m", "snakemake", "dataset.jsonl", "--cores", "all"]
    command += ["-s", str(BUNDLE / "Snakefile"), "-d", str(work), "--configfile", str(settings)]
    output = work / "output.txt"
    started, cpu_before, peak = time.perf_counter(), children_cpu(), 0
    with output.open("w") as file, psutil.Popen(command, stdout=file, stderr=file) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)
    seconds = time.perf_counter() - started
    if not (work / "results" / "dataset.jsonl").exists():
        sys.exit(f"{output.read_text()[-2000:]}\nThe build failed.")
    log = (work / "logs" / "extract.log").read_text("utf-8")
    read = len(re.findall(r"^\S+ Read ", log, re.MULTILINE))
    return Run(seconds, children_cpu() - cpu_before, peak / 1e6, read)


def plain_loop(books: Sequence[Path]) -> float:
    """Seconds for the usual script: each page with pypdf, each chapter with EbookLib."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    started = time.perf_counter()
    for path in books:
        # Such a script skips what it cannot read.
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".pdf":
                for page in pypdf.PdfReader(path).pages:
                    page.extract_text()
            else:
                for item in epub.read_epub(path).get_items_of_type(ITEM_DOCUMENT):
                    BeautifulSoup(item.get_content(), "lxml").get_text()
    return time.perf_counter() - started


def speed(books: Sequence[Path], work: Path, topic: str | None) -> dict[str, Any]:
    (work / "books").mkdir(parents=True)
    for number, path in enumerate(books):
        shutil.copyfile(path, work / "books" / f"{number}{path.suffix}")
    plain, run = plain_loop(books), build(work, topic)
    start_up = build(work, topic).seconds  # Nothing is left to do, so this is Snakemake's own.
    return {
        "files": len(books),
        "plain_loop_seconds": round(plain, 1),
        "data_stages_seconds": round(run.seconds, 1),
        "data_stages_cpu_seconds": round(run.cpu_seconds, 1),
        "snakemake_start_up_seconds": round(start_up, 1),
        "times_as_fast": round(plain / run.seconds, 1),
        "times_as_fast_less_start_up": round(plain / (run.seconds - start_up), 1),
    }


def invented_book(words: Sequence[str], seed: int, chars: int) -> str:
    """The library's words in a new order, so that no book repeats another."""
    chance = random.Random(seed)
    parts: list[str] = []
    while sum(map(len, parts)) < chars:
        parts.append(f"CHAPTER {len(parts) // 21 + 1}")
        for _ in range(20):
            sentences = (" ".join(chance.choices(words, k=16)).capitalize() for _ in range(5))
            parts.append(". ".join(sentences) + ".")
    return "\n\n".join(parts)


def scaling(words: Sequence[str], count: int, chars: int, work: Path) -> dict[str, Any]:
    (work / "books").mkdir(parents=True)
    for seed in range(count):
        (work / "books" / f"{seed}.txt").write_text(invented_book(words, seed, chars), "utf-8")
    first = build(work, topic=None)
    (work / "books" / "added.txt").write_text(invented_book(words, count, chars), "utf-8")
    again = build(work, topic=None)
    return {
        "books": count,
        "seconds": round(first.seconds, 1),
        "cpu_seconds": round(first.cpu_seconds, 1),
        "peak_mb": round(first.peak_mb),
        "one_added_seconds": round(again.seconds, 1),
        "one_added_files_read": again.files_read,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=Path)
    parser.add_argument("--topic", help="for the speed runs; all body text is kept without one")
    parser.add_argument("--counts", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--book-chars", type=int, default=100_000)
    arguments = parser.parse_args()
    files = sorted(arguments.books.rglob("*"))
    pdfs = [path for path in files if path.suffix.lower() == ".pdf"]
    epubs = [path for path in files if path.suffix.lower() == ".epub"]
    if not pdfs:
        sys.exit(f"{arguments.books} holds no PDF. Name a folder of books.")

    results: dict[str, Any] = {"cores": os.cpu_count(), "load": round(psutil.getloadavg()[0], 1)}
    with tempfile.TemporaryDirectory() as scratch:
        for name, books in (("pdf", pdfs), ("pdf_and_epub", pdfs + epubs)):
            results[name] = speed(books, Path(scratch, name), arguments.topic)
            print(name, results[name], flush=True)
        corpus = Path(scratch, "pdf_and_epub", "results", "corpus.txt").read_text("utf-8")
        words = re.findall(r"\b[^\W\d_]{1,20}\b", corpus.lower())
        results["scaling"] = []
        for count in arguments.counts:
            work = Path(tempfile.mkdtemp(dir=scratch))
            results["scaling"].append(scaling(words, count, arguments.book_chars, work))
            print("scaling", results["scaling"][-1], flush=True)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
