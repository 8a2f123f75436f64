"""What a block looks like: running prose, or entries of a contents page, index or bibliography."""

import re
from collections.abc import Callable, Sequence

from shelftune.extract.book import Block
from shelftune.extract.matter.wordlists import any_of

PROSE_CHARS = 100

_SENTENCE_CLOSE = re.compile(r"[.!?:…。！？؟।][\"'”’»)\]」』）*_]*(?:\[?\d{1,3}\]?)?$")
_LEADER = re.compile(r"[.·…_](?: ?[.·…_]){3,} ?(?:\d{1,4}|[ivxlc]{1,7})\b")
_ENDS_IN_PAGE = re.compile(r"[^\W\d].*[\s|](?:\d{1,4}|[ivxl]{1,6})[\s|]*$")
_PAGE_REFERENCE = re.compile(
    r"[,，、] ?\d{1,4}(?:[-–]\d{1,4})?(?:n|f|ff|t)?\b(?![.,]\d|%)|\b[Ss]ee\b"
)
_SECTION_NUMBER = re.compile(r"(?:^|\s)(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+\.? (?![a-z])")
_NUMBERED_TITLE = re.compile(r"[\s*•§-]*\d{1,2}(?:\.\d{1,2})+\.? +[^a-z\s].{0,250}(?<![.:;,])")
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d[a-z]?\b")
_AUTHOR = re.compile(r"^\W*\[\w[^\]]{0,20}\]|^[\W\d]*[^\W\d][\w'’ -]{1,30}, [^\W\da-z]|\b[A-Z]\. ")
_VENUE = re.compile(r"\b(?:pp?|[Vv]ol|eds?|et al)\.|\b(?:Press|Journal|Verlag|ISBN|doi|arXiv)\b")


def is_prose(block: Block) -> bool:
    """Whether the block is whole sentences, and not a title, a list of names or entries."""
    text = block.text
    if block.kind != "paragraph" or len(text.encode()) < PROSE_CHARS:
        return False
    if not _SENTENCE_CLOSE.search(text[-12:]) or is_contents_entry(text):
        return False
    # Old contents pages sum up each chapter in phrases joined by dashes.
    return text.count("—") + text.count("--") < len(text) / 70 + 2 and not is_index_entry(text)


def is_sentence(block: Block) -> bool:
    words = block.text.split()
    ends = block.kind == "paragraph" and block.text.endswith((".", ":", "。"))
    return ends and len(words) > 5 and 2 * sum(map(str.islower, words)) > len(words)


def leaders(text: str) -> int:
    """How many rows of dots lead to a page number."""
    return len(_LEADER.findall(text))


def is_contents_entry(text: str) -> bool:
    if _LEADER.search(text) or len(_SECTION_NUMBER.findall(text)) > 2 + len(text) / 80:
        return True
    lines = text.split("\n")
    if all(map(_NUMBERED_TITLE.fullmatch, lines)):
        return True
    return 2 * sum(len(line) < 120 and bool(_ENDS_IN_PAGE.search(line)) for line in lines) > len(
        lines
    )


def is_index_entry(text: str) -> bool:
    references = len(_PAGE_REFERENCE.findall(text)) - len(_YEAR.findall(text))
    return references > 0 and len(text) / references < 55


def is_citation(text: str) -> bool:
    years = len(_YEAR.findall(text))
    if len(text) > 450 * max(years, 1):
        return False
    signs = [years > 0, _AUTHOR.search(text), _VENUE.search(text), "http" in text]
    return sum(map(bool, signs)) >= 2


def share(blocks: Sequence[Block], fits: Callable[[str], bool]) -> float:
    """The share of the text, headings aside, for which `fits` is true."""
    texts = [block.text for block in blocks if block.kind != "heading"]
    return sum(len(text) for text in texts if fits(text)) / max(sum(map(len, texts)), 1)


def notices(text: str, kind: str) -> int:
    """How often the wording of one list of words/notices.toml occurs."""
    return sum(1 for _ in any_of("notices", kind).finditer(" ".join(text.lower().split())))
