"""Whether sources name the place that holds their text, as readers other than ours find it.

    python benchmarks/citations.py BOOKS [--work DIR] [--count 100]

Sources are drawn evenly from the folder's PDFs and EPUBs. A PDF is read by poppler's pdftotext, and
an EPUB straight from its archive. As a control, each source is also judged with the pages or the
chapter of another place in its book. The last line is JSON.
"""

import argparse
import json
import os
import posixpath
import re
import subprocess
import tempfile
import unicodedata
import zipfile
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random
from urllib.parse import unquote

from lxml import etree, html
from shelves import build_index, kept_passages

from shelftune.search.index import INDEX, SearchIndex
from shelftune.search.source import Source

RUN = 12
"""Text is compared in runs of so many letters and digits, since readers differ on all else."""


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text).casefold())


def body(source: Source) -> str:
    return letters(re.sub(r"(?m)^#+ .*", "", source.text))


def runs(text: str) -> list[str]:
    return [text[at : at + RUN] for at in range(0, max(len(text) - RUN, 0) + 1, RUN)]


@cache
def pdf_pages(path: Path) -> list[str]:
    text = subprocess.run(["pdftotext", "-raw", path, "-"], capture_output=True, text=True).stdout
    return [letters(page) for page in text.split("\f")]


def on_its_pages(source: Source, path: Path) -> bool:
    """Most of the text is there, and the pages on either side would add next to nothing."""

    def share(first: int, last: int) -> float:
        there = "".join(pdf_pages(path)[max(first - 1, 0) : last])
        return sum(run in there for run in runs(body(source))) / len(runs(body(source)))

    first, last = source.pages[0], source.pages[-1]
    return share(first, last) >= max(0.5, share(first - 1, last + 1) - 0.1)


@cache
def epub_sections(path: Path) -> list[tuple[list[str], str]]:
    """The text cut at each heading and entry of the contents, with the latest of each before it."""
    archive = zipfile.ZipFile(path)
    labels: dict[str, str] = {}
    for name in archive.namelist():
        if name.endswith((".ncx", "html")):
            tree = html.fromstring(archive.read(name))
            links = [(a.get("href"), a.text_content()) for a in tree.xpath("//nav[1]//a[@href]")]
            for point in tree.xpath("//navpoint"):
                links.append((point.xpath("string(.//content/@src)"), point.findtext(".//text")))
            for target, label in links:
                place = posixpath.join(posixpath.dirname(name), unquote(target))
                labels[posixpath.normpath(place)] = label or ""
    package = next(name for name in archive.namelist() if name.endswith(".opf"))
    contents = etree.fromstring(archive.read(package))
    files = {item.get("id"): item.get("href") for item in contents.iter("{*}item")}
    sections: list[tuple[list[str], list[str]]] = [([], [])]
    label = title = ""
    for reference in contents.iter("{*}itemref"):
        name = posixpath.join(posixpath.dirname(package), unquote(files[reference.get("idref")]))
        page = html.fromstring(archive.read(name), parser=html.HTMLParser(encoding="utf-8"))
        for event, node in etree.iterwalk(page, ("start", "end")):
            if event == "start":
                entry = labels.get(name if node is page else f"{name}#{node.get('id')}")
                heads = re.fullmatch("h[1-6]", str(node.tag))
                if entry or heads:
                    label, title = entry or label, node.text_content() if heads else title
                    sections.append(([letters(label), letters(title)], []))
            sections[-1][1].append((node.text if event == "start" else node.tail) or "")
    return [(names, letters("".join(parts))) for names, parts in sections]


def in_its_chapter(source: Source, path: Path) -> bool:
    """The section that holds most of the text has the source's innermost heading."""
    sections = epub_sections(path)
    held = [sum(run in text for run in runs(body(source))) for _, text in sections]
    cited = letters(source.chapter.rpartition(" > ")[2] or source.title)
    return any(
        name and (name in cited or cited in name)
        for (names, _), count in zip(sections, held, strict=True)
        for name in names
        if count == max(held) > 0
    )


def judge(books: Path, count: int) -> dict[str, list[int]]:
    rng, index = Random(0), SearchIndex(INDEX)
    by_book: dict[str, list[Source]] = {}
    for passage in kept_passages():
        (source,) = index.around(passage.id, 0, passage.book)
        if source.path.lower().endswith((".pdf", ".epub")) and body(source):
            by_book.setdefault(source.path, []).append(source)
    marks: dict[str, list[bool]] = {"pdf": [], "epub": [], "pdf control": [], "epub control": []}
    for path in islice(cycle(sorted(by_book)), count):
        source, other = rng.choice(by_book[path]), rng.choice(by_book[path])
        kind, holds = ("pdf", on_its_pages) if source.pages else ("epub", in_its_chapter)
        marks[kind].append(holds(source, books / path))
        if not marks[kind][-1]:
            print(f"Not found: {source.citation}\n  {source.text[:200]!r}")
        if not set(source.pages) & set(other.pages) and source.citation != other.citation:
            moved = replace(source, pages=other.pages, chapter=other.chapter)
            marks[f"{kind} control"].append(holds(moved, books / path))
    return {kind: [sum(found), len(found)] for kind, found in marks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("books", type=lambda name: Path(name).resolve())
    parser.add_argument("--work", type=Path, help="keep the index here, and go on from it")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := arguments.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(work)
        build_index(arguments.books, dense=False)
        print(json.dumps(judge(arguments.books, arguments.count)))


if __name__ == "__main__":
    main()
