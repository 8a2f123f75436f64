"""Matter with no title, known by its wording and by standing before or after the body."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from shelftune.extract.matter import shapes
from shelftune.extract.matter.contents import mark_untitled_contents
from shelftune.extract.matter.labels import Labels
from shelftune.extract.matter.sections import GUTENBERG
from shelftune.extract.matter.titles import opens_body, split_label

EDGE_CHARS = 8000
"""How much unlabelled text at the start is searched."""
NOTICE_CHARS = 700
"""A notice has a legal phrase in every 700 characters. Prose that mentions a licence has fewer."""
CLOSING = ("index", "about the author", "advert")


def mark_front(labels: Labels) -> None:
    """Label notices and contents, and then the unnamed pages between the named ones."""
    end = _front_end(labels)
    mark_untitled_contents(labels, end)
    _mark_front_notices(labels, end)
    # In an article or a web page, prose before the contents is the lead.
    is_book = not {"copyright", "licence", GUTENBERG}.isdisjoint(labels.kinds[:end])
    for start, stop in _gaps(labels, 0, end):
        prose = any(map(shapes.is_prose, labels.blocks[start:stop]))
        longest = min(
            _longest_matter(labels, start, stop, prose, is_book), labels.book.chars() // 4
        )
        if labels.book.chars(start, stop) > longest:
            break
        if stop == len(labels.kinds) or not labels.kinds[stop]:
            stop = _before_headings(labels, start, stop)
        labels.mark(start, stop, "front matter" if prose else "title page")


def _longest_matter(labels: Labels, start: int, stop: int, prose: bool, is_book: bool) -> int:
    """The most unlabelled text that can be front matter in this place. More is body."""
    following = labels.kinds[stop] if stop < len(labels.kinds) else None
    if prose and all(labels.kinds[stop:]):
        return 0  # No body follows, so this is the body.
    if following is None:
        if not labels.opens_body(stop):
            return 0
        if start and labels.kinds[start - 1] in ("copyright", "licence"):
            return min(2000, labels.book.chars() // 20)
        return 0 if prose else 600
    if "contents" in labels.kinds[:start] and (following == "contents" or not is_book):
        return 100  # Slides show their outline again before each section.
    if following in ("bibliography", "index"):
        return 0
    if following in ("copyright", "licence"):
        return 1500  # A paper has its notice at the foot of its first page.
    new_page = (labels.blocks[stop - 1].page or 0) < (labels.blocks[stop].page or 0)
    if is_book or (new_page and following == "contents"):
        return 5000
    return 0 if prose else 1500


def _front_end(labels: Labels) -> int:
    """The first chapter, or the block by which the body must have begun."""
    budget = min(EDGE_CHARS, 0.5 * labels.book.chars())
    for index, block in enumerate(labels.blocks):
        if labels.kinds[index]:
            continue
        if labels.opens_body(index) or "bodymatter" in block.semantics:
            return index
        if not shapes.is_contents_entry(block.text):
            budget -= len(block.text)
        if budget < 0:
            return index
    return len(labels.blocks)


def _gaps(labels: Labels, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The runs of blocks without a label."""
    for kind, group in groupby(labels.kinds[start:end]):
        stop = start + len(list(group))
        if kind is None:
            yield start, stop
        start = stop


def _before_headings(labels: Labels, start: int, stop: int) -> int:
    while stop > start and labels.blocks[stop - 1].kind == "heading":
        stop -= 1
    return stop


def _notice(labels: Labels, index: int, kinds: Sequence[str]) -> str | None:
    block = labels.blocks[index]
    size = len(block.text)
    return next((k for k in kinds if shapes.notices(block.text, k) * NOTICE_CHARS >= size), None)


def _mark_front_notices(labels: Labels, end: int) -> None:
    kinds = ["copyright", "licence"] + ["credits"] * (GUTENBERG in labels.kinds)
    passed = 0
    for index in range(end):
        size = len(labels.blocks[index].text)
        may_dedicate = passed < 600 and size < 200 and labels.blocks[index].kind == "paragraph"
        if labels.kinds[index]:
            continue
        if kind := _notice(labels, index, kinds + ["dedication"] * may_dedicate):
            labels.mark(index, index + 1, kind)
        else:
            passed += size


def mark_back(labels: Labels) -> None:
    _mark_index(labels)
    _mark_back_notices(labels)
    _mark_after_the_end(labels)


def _mark_back_notices(labels: Labels) -> None:
    """Look only at the very end: a last chapter may well be about copyright."""
    allowed = min(1000, labels.book.chars() // 10)
    passed = 0
    adverts = []
    for index in reversed(range(len(labels.blocks))):
        if labels.kinds[index]:
            continue
        if kind := _notice(labels, index, ["copyright", "licence", "advert"]):
            labels.mark(index, index + 1, kind)
            if kind == "advert":
                adverts.append(index)
                passed = 0
        elif (passed := passed + len(labels.blocks[index].text)) > allowed:
            break
    # In a publisher's catalogue, only the lines with a price give themselves away.
    if len(adverts) >= 3:
        labels.mark(adverts[-1], len(labels.blocks), "advert")


def _mark_after_the_end(labels: Labels) -> None:
    """What follows the index or "The End" is back matter, unless it has a chapter's title."""
    last = len(labels.blocks)
    end = None
    budget = 0.1 * labels.body_chars()
    for index in reversed(range(last)):
        kind, text = labels.kinds[index], labels.blocks[index].text
        titles = () if kind else labels.book.openings.get(index, ())
        budget -= 0 if kind else len(text)
        if budget < 0 or any(opens_body(title) or split_label(title)[1] for title in titles):
            break
        if kind in CLOSING or (len(text) < 20 and shapes.notices(text, "the_end")):
            end = index
    if end is not None:
        labels.mark(end, last, "back matter")


def _mark_index(labels: Labels) -> None:
    """Label a long alphabetical run of entries with page numbers at the end of the body."""
    end = len(labels.blocks)
    while end and labels.kinds[end - 1]:
        end -= 1
    start = end
    for index in reversed(range(end)):
        text = labels.blocks[index].text
        if shapes.is_index_entry(text) and labels.blocks[index].kind not in ("code", "table"):
            start = index
        elif len(text) > 60 or start - index > 5:
            break
    lines = [line for block in labels.blocks[start:end] for line in block.text.split("\n")]
    letters = [line[0].casefold() for line in lines if line[:1].isalpha()]
    rising = sum(a <= b for a, b in pairwise(letters))
    if len(set(letters)) >= 8 and rising > 0.8 * len(letters):
        labels.mark(start, end, "index")
