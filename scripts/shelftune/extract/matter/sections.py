"""Matter that is named as such, by Project Gutenberg, the markup, a bookmark or a heading."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby

from shelftune.extract.book import Block
from shelftune.extract.matter import shapes
from shelftune.extract.matter.contents import contents_end, has_number
from shelftune.extract.matter.labels import Labels
from shelftune.extract.matter.titles import division, opens_body, split_label, title_kind
from shelftune.extract.matter.wordlists import plain_words, spellings, word_lists

LONGEST_PAGE = 8000
"""A dedication or a copyright page that is longer has run on into the body."""
LONGEST_PREFACE = 60_000
ONE_PAGE = ("title page", "copyright", "dedication")
GUTENBERG = "Project Gutenberg boilerplate"
HEADER_CHARS = 30_000
"""Gutenberg's longest headers, with the old "small print", are half of this."""


def mark_gutenberg(labels: Labels) -> None:
    """Label Project Gutenberg's header and licence. A file may hold several books."""
    since: int | None = 0
    ended = False
    for index, block in enumerate(labels.blocks):
        text = block.text
        if not ("GUTENBERG" in text or "Gutenberg" in text or "SMALL PRINT" in text):
            continue
        if shapes.notices(text, "gutenberg_start"):
            if since is not None and (ended or labels.book.chars(since, index) < HEADER_CHARS):
                labels.mark(since, index, GUTENBERG)
            labels.mark(index, index + 1, GUTENBERG)
            since, ended = None, False
        elif not ended and shapes.notices(text, "gutenberg_end"):
            since, ended = index, True
    if ended and since is not None:
        labels.mark(since, len(labels.blocks), GUTENBERG)


def mark_semantics(labels: Labels) -> None:
    start = 0
    for kind, group in groupby(labels.blocks, lambda block: _semantic_kind(block.semantics)):
        end = start + len(list(group))
        # An EPUB 2 guide names whole files, and one file may go on into the chapters.
        if kind:
            chapters = (i for i in range(start, end) if _is_chapter(labels, i))
            stop = next(chapters, end)
            if labels.book.chars(start, stop) < 0.8 * labels.book.chars():
                labels.mark(start, stop, kind)
        start = end


@cache
def _semantic_kind(semantics: tuple[str, ...]) -> str | None:
    if set(semantics) == {"frontmatter", "epigraph"}:
        return "dedication"
    kinds = spellings(word_lists("semantics"))
    return next(filter(None, (kinds.get(plain_words(name)) for name in semantics)), None)


def _is_chapter(labels: Labels, index: int) -> bool:
    titles = labels.book.openings.get(index, ())
    return any(division(title) == "chapter" for title in titles) and labels.opens_body(index)


def mark_titled(labels: Labels) -> None:
    for start, titles in labels.book.openings.items():
        named = list(filter(None, map(title_kind, titles)))
        if labels.kinds[start] or not named or named[0] == "body":
            continue
        kind = named[0]
        name = kind.removesuffix("?")
        end = contents_end(labels, start) if name == "contents" else _end(labels, start, name)
        numbered = any(split_label(each)[1] and division(each) != "appendix" for each in titles)
        if _is_matter(labels, start, end, name, sure=name == kind and not numbered):
            labels.mark(start, end, name)


def _is_matter(labels: Labels, start: int, end: int, kind: str, sure: bool) -> bool:
    """Whether a titled section is really matter: a chapter may be called Index or References."""
    book = labels.book
    blocks = labels.blocks[start:end]
    size = book.chars(start, end)
    if kind == "contents":
        entries = shapes.share(blocks, shapes.is_contents_entry) > 0.5
        if entries and start in book.chapters:
            return True
        listed = len(blocks) > 1 and _fits(labels, size)
        return listed and (
            _at_an_edge(labels, start, end, 0.03) or shapes.share(blocks, has_number) > 0.5
        )
    if kind == "index":
        entries = shapes.share(blocks, _is_index_line) > 0.5
        # A reflowing book's index has links in place of page numbers.
        last = labels.body_chars(end) <= 0.1 * book.chars() * (start in book.chapters)
        return (entries or last) and _prose_share(blocks) < 0.3 and _at_an_edge(labels, start, end)
    if kind == "bibliography":
        return shapes.share(blocks, shapes.is_citation) > 0.5 or (sure and _fits(labels, size))
    if kind == "licence":
        wording = sum(shapes.notices(block.text, "licence_terms") for block in blocks)
        return wording >= max(1, size / 1500) and _at_an_edge(labels, start, end)
    if not _fits(labels, size) or (kind in ONE_PAGE and size > LONGEST_PAGE):
        return False
    if sure:
        return kind != "advert" or _at_an_edge(labels, start, end)
    numbered = any(split_label(title)[1] for title in book.trails[start])
    return start in book.chapters and not numbered and _at_an_edge(labels, start, end, 0.03)


def _is_index_line(text: str) -> bool:
    return shapes.is_index_entry(text) or shapes.is_contents_entry(text)


def _prose_share(blocks: Sequence[Block]) -> float:
    prose = sum(len(block.text) for block in blocks if shapes.is_sentence(block))
    return prose / max(sum(len(block.text) for block in blocks), 1)


def _fits(labels: Labels, size: int, share: float = 0.5) -> bool:
    """A section that seems to be most of its book has lost the heading that ends it."""
    return size <= share * labels.book.chars()


def _at_an_edge(labels: Labels, start: int, end: int, share: float = 0.15) -> bool:
    """Whether little body text comes before the section, or little after it."""
    little = max(share * labels.book.chars(), min(5000, 0.2 * labels.book.chars()))
    return min(labels.body_chars(0, start), labels.body_chars(end)) <= little


def _end(labels: Labels, start: int, kind: str) -> int:
    """Where the section at `start` ends: with its subsections, if that is a likely size."""
    book = labels.book
    last = len(labels.blocks)
    after = (
        index
        for index in range(start + 1, last)
        if index in book.openings
        and not (index <= start + 2 and _continues_title(labels, start, index))
        and not _is_subheading(labels, index, kind)
    )
    first = next(after, last)
    if kind in ONE_PAGE or first == last:
        return first
    whole = next((i for i in chain([first], after) if not _is_inside(labels, start, i)), last)
    size = book.chars(start, whole)
    likely = _fits(labels, size, 0.25) and (size < LONGEST_PREFACE or kind != "preface")
    return whole if likely else first


def _continues_title(labels: Labels, start: int, index: int) -> bool:
    """A bookmark and its heading may be a block apart, and a section may list its contents."""
    kinds = [set(map(title_kind, labels.book.openings[at])) - {None} for at in (start, index)]
    return bool(kinds[0] & kinds[1]) or (index == start + 1 and kinds[1] == {"contents?"})


def _is_subheading(labels: Labels, index: int, kind: str) -> bool:
    """Whether a heading of any level is a letter of an index, or a clause of a licence."""
    titles = labels.book.openings[index]
    if kind not in ("index", "licence", "bibliography"):
        return False
    if not titles or any(title_kind(title) or division(title) for title in titles):
        return False
    ahead = labels.blocks[index : index + 4]
    if kind == "licence":
        return any(shapes.notices(block.text, "licence_terms") for block in ahead)
    if kind == "index":
        return len(titles[-1].strip(". ")) == 1 or shapes.share(ahead, shapes.is_index_entry) > 0.5
    return shapes.share(ahead, shapes.is_citation) > 0.7


def _is_inside(labels: Labels, start: int, index: int) -> bool:
    section, block = labels.blocks[start], labels.blocks[index]
    titles = labels.book.openings[index]
    bookmarked = any(title_kind(title) for title in section.outline[-1:])
    if block.outline != section.outline:
        under = bookmarked and block.outline[: len(section.outline)] == section.outline
        return under and not any(map(division, titles))
    if any(map(opens_body, titles)):
        return False
    return block.level > section.level if section.kind == "heading" else bookmarked
