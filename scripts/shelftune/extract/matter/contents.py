"""Tables of contents: where a titled one ends, and where an untitled one stands."""

from itertools import groupby

from shelftune.extract.book import Block
from shelftune.extract.matter import shapes
from shelftune.extract.matter.labels import Labels
from shelftune.extract.matter.titles import split_label, title_kind
from shelftune.extract.matter.wordlists import plain_words

MIN_ENTRIES = 4
LONGEST_LEAD = 4000
"""After more text than this, a list of later headings is part of the body."""
BULLETS = "-*•§ "


def mark_untitled_contents(labels: Labels, end: int) -> None:
    """Label runs of lines before `end` that name later headings, or lead by dots to a page."""
    openings = labels.book.openings
    last_at = {_entry_title(title): index for index, found in openings.items() for title in found}
    last_at.pop("", None)

    def entries(index: int) -> int:
        text = labels.blocks[index].text
        lines = text.split("\n")
        named = sum(last_at.get(_entry_title(line), 0) > index + 2 for line in lines)
        return max(shapes.leaders(text), named if 2 * named > len(lines) else 0)

    counts = [0 if labels.kinds[index] else entries(index) for index in range(end)]
    lead = 0
    for may_be, group in groupby(
        range(end), lambda i: counts[i] > 0 or _is_filler(labels.blocks[i])
    ):
        run = list(group)
        if not may_be:
            lead += labels.body_chars(run[0], run[-1] + 1)
            continue
        found = [index for index in run if counts[index]]
        # Slides repeat one title many times.
        distinct = {_entry_title(labels.blocks[index].text): counts[index] for index in found}
        if sum(distinct.values()) >= MIN_ENTRIES and lead < LONGEST_LEAD:
            labels.mark(found[0], found[-1] + 1, "contents")


def _is_filler(block: Block) -> bool:
    """An entry whose heading was not found, or a page number that came loose."""
    return shapes.is_contents_entry(block.text) or (
        has_number(block.text) and not shapes.is_sentence(block)
    )


def has_number(text: str) -> bool:
    """Whether a line starts with the number of a chapter or a section."""
    return bool(split_label(text[:40].lstrip(BULLETS))[1])


def _entry_title(line: str) -> str:
    """An entry's title, without its chapter number or page number."""
    line = line[:200].lstrip(BULLETS)
    return plain_words(split_label(line)[2]).rstrip("0123456789 ") or plain_words(line)


def contents_end(labels: Labels, start: int) -> int:
    """Where the contents end. Entries may look like headings, so a heading is not enough."""
    blocks = labels.blocks
    listed: set[str] = set()
    for index in range(start + 1, len(blocks)):
        block = blocks[index]
        if labels.kinds[index] or block.outline not in ((), blocks[start].outline):
            return _before_sentences(labels, start, index)
        if shapes.is_prose(block):
            return _before_sentences(labels, start, _section_start(labels, start, index))
        if block.kind == "heading" and _follows_contents(labels, start, index, listed):
            return _before_sentences(labels, start, index)
        listed |= {_entry_title(line) for line in block.text.split("\n")}
    return len(blocks)


def _follows_contents(labels: Labels, start: int, index: int, listed: set[str]) -> bool:
    """Whether a heading was listed already, has contents of its own, or is clearly not an entry."""
    heading, *ahead = labels.blocks[index : index + 2]
    kind = title_kind(heading.text)
    if kind == "contents?":
        return False
    if _entry_title(heading.text) in listed or any(
        title_kind(b.text) == "contents?" for b in ahead
    ):
        return True
    if kind or split_label(heading.text)[1] or heading.level > labels.blocks[start].level:
        return False
    return not any(shapes.is_contents_entry(block.text) for block in (heading, *ahead))


def _section_start(labels: Labels, start: int, prose: int) -> int:
    """The first of the headings above a paragraph, which belong to the body with it."""
    blocks = labels.blocks
    opening = next((i for i in range(prose, start, -1) if i in labels.book.openings), prose)
    if shapes.share(blocks[opening:prose], shapes.is_contents_entry) > 0.5:
        return prose
    while opening - 1 > start and _is_above(blocks[opening - 1], blocks[opening]):
        opening -= 1
    return opening


def _before_sentences(labels: Labels, start: int, end: int) -> int:
    while end - 1 > start and shapes.is_sentence(last := labels.blocks[end - 1]):
        if has_number(last.text):
            break
        end -= 1
    return end


def _is_above(upper: Block, lower: Block) -> bool:
    return upper.kind == lower.kind == "heading" and upper.level < lower.level
