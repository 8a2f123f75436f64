"""The table of formats. A new one is a file in readers/ and a row here."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from shelftune.config.languages import LANGUAGES


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    """Also the name of its module in readers/."""
    suffixes: tuple[str, ...]
    rank: int
    """A lower rank keeps more structure, so it wins between equally clean copies of a book."""
    signature: bytes | None = None
    """A pattern that the start of the file matches. Text formats have none."""
    member: str | None = None
    """For a format that is a ZIP archive, a pattern for a file that it always holds."""


ZIP = rb"PK\x03\x04"
FORMATS = (
    Format("epub", (".epub", ".kepub"), 0, ZIP, r"META-INF/container\.xml|.*\.opf|mimetype"),
    Format("docx", (".docx",), 1, ZIP, r"word/document\d*\.xml"),
    Format("markdown", (".md", ".markdown"), 1),
    Format("html", (".html", ".htm", ".xhtml"), 2),
    Format("mobi", (".mobi", ".azw", ".azw3", ".prc"), 2, rb"(?s).{60}BOOKMOBI"),
    Format("text", (".txt", ".text", ".rst", ""), 3),
    Format("pdf", (".pdf",), 4, rb"\W{0,8}%PDF-\d"),
    Format("json", (".json", ".jsonl", ".ndjson"), 0),
    Format("csv", (".csv", ".tsv"), 1),
    Format("code", tuple(LANGUAGES), 0),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}


def format_named(name: str) -> Format | None:
    """The format that a file's suffix claims."""
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower().strip())
