"""Cutting a book into passages."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shelftune.extract.book import Block, Book
from shelftune.extract.matter import find_matter
from shelftune.extract.matter.paths import heading_paths
from shelftune.extract.matter.structure import Structure, read_structure
from shelftune.models.chat.rows import row_paragraphs
from shelftune.runtime.files import digest
from shelftune.select.passage import Kind, Passage
from shelftune.text.sentences import pieces

PASSAGE_CHARS = 1200
"""A passage ends with the paragraph that takes it to this size."""
PARAGRAPH_CHARS = 4000
"""A longer block is a page or a file whose paragraph breaks were lost."""


def split_book(book: Book, path: str) -> list[Passage]:
    """All of a book's text as passages, with its front and back matter marked."""
    if book.kind == "prose":
        structure = read_structure(book.blocks)
        passages = _prose(structure, find_matter(structure), path)
    else:
        kind: Kind = "code" if book.kind == "code" else "record"
        passages = [
            Passage(
                "", path, row_paragraphs(record.row), line=record.line, kind=kind, row=record.row
            )
            for record in book.records
        ]
    seen: Counter[str] = Counter()
    for passage in passages:
        labels = [book.page_labels[page - 1] for page in passage.pages if book.page_labels]
        passage.page_labels = tuple(labels) if all(labels) else ()
        content = digest(passage.row or passage.paragraphs)
        # The letter keeps a spreadsheet from reading an id such as 12e45 as a number.
        passage.id = "p" + (digest(content, seen[content]) if seen[content] else content)
        seen[content] += 1
    return passages


def _prose(structure: Structure, matter: Sequence[str | None], path: str) -> list[Passage]:
    """Passages end at headings and pages, so that curation can name either exactly."""
    passages: list[Passage] = []
    size = 0  # Headings do not count: they stay with the text that follows them.
    paths = heading_paths(structure.blocks, matter)
    head = ""
    for index, block in enumerate(structure.blocks):
        trail = structure.trails[index]
        is_heading = block.kind == "heading"
        head = head if _continues_table(structure.blocks, index) else ""
        for paragraph, first_page, last_page in _markdown(block):
            last = passages[-1] if passages else None
            if (
                last is None
                or last.matter != matter[index]
                or size >= PASSAGE_CHARS
                or (size and (is_heading or (last.page, last.headings) != (block.page, trail)))
            ):
                last = Passage("", path, [], matter=matter[index], table_head=head)
                passages.append(last)
                size = 0
            if not size or first_page == block.page:
                last.first_page = None if first_page == block.page else first_page
            if last_page != block.page:
                last.last_page = last_page
            last.paragraphs.append(paragraph)
            last.headings, last.page = trail, block.page
            last.chapter = trail if matter[index] else paths[index]
            last.starts_chapter |= index in structure.chapters
            size += 0 if is_heading else len(paragraph)
            if block.kind == "table":
                head = head or block.text.partition("\n")[0]
    for passage in passages:
        passage.headings = () if passage.headings == passage.chapter else passage.headings
    return passages


def _continues_table(blocks: Sequence[Block], index: int) -> bool:
    """Whether the block is the rest of a table from the page before, with no head of its own."""
    above, block = blocks[index - 1], blocks[index]
    if not (above.kind == block.kind == "table" and above.page != block.page):
        return False
    head, first = (each.text.partition("\n")[0] for each in (above, block))
    return head.count("|") == first.count("|") and head != first


def _markdown(block: Block) -> Iterator[tuple[str, int | None, int | None]]:
    """Cut a block into pieces of Markdown, each with the pages on which it begins and ends."""
    if block.kind == "heading":
        marks = "#" * min(max(block.level, 1), 6)
        yield f"{marks} {' '.join(block.text.split())}", block.page, block.page
        return
    end = 0
    for piece in pieces(block.text.strip("\n").rstrip(), PARAGRAPH_CHARS):
        # Unfenced, a listing's comments would read as headings.
        fenced = block.kind == "code" and "```" not in block.text
        start = block.text.index(piece, end)
        end = start + len(piece)
        last_page = block.page_at(end - 1) if block.turns else block.last_page or block.page
        yield f"```\n{piece}\n```" if fenced else piece, block.page_at(start), last_page
