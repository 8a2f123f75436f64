"""EPUB 2 and 3, in spine order, with the publisher's navigation and semantics."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from ebooklib import epub

from shelftune.extract.book import WARNING, Block, Book
from shelftune.extract.guard import Tally, ink, ink_in_markup, shortfall
from shelftune.extract.markup.blocks import HtmlPage, semantics_of
from shelftune.extract.markup.formulas import Element
from shelftune.extract.markup.html_tree import decode_markup, parse_html
from shelftune.extract.opf import title_and_author
from shelftune.extract.pictures.in_markup import read_images
from shelftune.extract.pictures.reader import PictureReader
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.outline import Mark, under_outline
from shelftune.extract.prose.titles import with_guessed_headings
from shelftune.extract.readers.archive import Archive
from shelftune.extract.source import DRM, SourceFile, Unreadable

CONTAINER = "META-INF/container.xml"
PAGE_SUFFIXES = (".xhtml", ".html", ".htm")
GUIDE_TYPES = {
    "acknowledgements": "acknowledgments",
    "copyright": "copyright-page",
    "notes": "endnotes",
    "title-page": "titlepage",
}
# These say where reading starts, not what the part is.
STARTING_POINTS = {"text", "start", "bodymatter", "frontmatter", "backmatter"}

Entry = tuple[tuple[str, ...], str]
"""An entry of the contents: its titles, outermost first, and its target."""


class _Package(epub.EpubReader):  # type: ignore[misc]
    """What the OPF file says, with paths from the root of the archive.

    EbookLib is given only that file, because by default it fails if any image is missing.
    """

    def __init__(self, archive: Archive) -> None:
        super().__init__(None)
        self.archive = archive
        try:
            if CONTAINER in archive:
                self._load_container()
            if not self.opf_file or self.opf_file not in archive:
                self.opf_file: str = next(n for n in archive.namelist() if n.endswith(".opf"))
            self._load_opf_file()
        except Unreadable:
            raise
        except Exception:  # EbookLib meets a broken package with whatever error comes first.
            self.book = epub.EpubBook()
        self.navigation = self.ncx = ""
        self.pictures = False
        """Whether the spine is of images, as a comic's is."""
        pages = {}
        for item in self.book.get_items():
            path = _resolved(self.opf_file, item.file_name)
            is_page = re.search("html|svg", item.media_type or "")
            if isinstance(item, epub.EpubNav):
                self.navigation = path
            if isinstance(item, epub.EpubNcx):
                self.ncx = path
            elif is_page or path.lower().endswith(PAGE_SUFFIXES):
                pages[item.id] = path
            elif item.id in self.book.spine:
                self.pictures = True
        self.spine = list(dict.fromkeys(pages[id] for id in self.book.spine if id in pages))

    def read_file(self, name: str) -> bytes:
        return self.archive.load(name) if name in (CONTAINER, self.opf_file) else b""

    def _parse_nav(self, *arguments: object, **options: object) -> None:
        """`contents` and `landmarks` read the navigation."""

    def _load_spine(self) -> None:
        self.book.spine = [ref.get("idref") for ref in self.container.iter("{*}itemref")]

    def contents(self) -> list[Entry]:
        """The table of contents, from the navigation page or else the NCX."""
        for nav in _parse(self.archive, self.navigation).iter("nav"):
            kinds = semantics_of(nav)
            if ("toc" in kinds or not kinds) and (entries := _entries(nav, self.navigation, "li")):
                return entries
        return _entries(_parse(self.archive, self.ncx), self.ncx, "navpoint")

    def landmarks(self) -> Iterator[tuple[str, str]]:
        """The kind and the target of each part that the guide or the navigation page names."""
        for entry in self.book.guide:
            kind = (entry["type"] or "").lower().removeprefix("other.")
            yield GUIDE_TYPES.get(kind, kind), _target(self.opf_file, entry["href"])
        for nav in _parse(self.archive, self.navigation).iter("nav"):
            if "landmarks" in semantics_of(nav):
                for link in nav.iter("a"):
                    for kind in semantics_of(link):
                        yield kind, _target(self.navigation, link.get("href"))


def read(source: SourceFile) -> Book:
    with Archive(source) as archive:
        return _read_archive(archive, PictureReader(source))


def _read_archive(archive: Archive, pictures: PictureReader) -> Book:
    package = _Package(archive)
    title, author = title_and_author(archive.load(package.opf_file or ""))
    book = Book(title, author=author)
    present = [name for name in package.spine if name in archive]
    if not present and not package.pictures:
        pages = [name for name in archive.namelist() if name.lower().endswith(PAGE_SUFFIXES)]
        present = sorted(pages, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))
        book.notes.append(
            "It has no usable spine, so its pages were read in the order of their names."
        )
    elif lost := [name for name in package.spine if name not in archive]:
        book.notes.append(f"{WARNING}Some of its files are missing: {', '.join(lost[:5])}.")
    # Many books without DRM encrypt their fonts, so only an encrypted page counts.
    encrypted = _parse(archive, "META-INF/encryption.xml").xpath("//@uri")
    if not set(map(unquote, encrypted)).isdisjoint(present):
        raise Unreadable(DRM)

    blocks: list[Block] = []
    places: dict[str, int] = {}
    ends: dict[str, int] = {}
    tallies = []
    for name in present:
        text = decode_markup(archive.load(name))
        root, load = parse_html(text), partial(_linked, archive, name)
        read_images(root, pictures, load)
        page = HtmlPage(root, load)
        if name != package.navigation:
            tallies.append(Tally(name, ink_in_markup(text), sum(ink(b.text) for b in page.blocks)))
        places[name] = len(blocks)
        places |= {f"{name}#{anchor}": len(blocks) + at for anchor, at in page.anchors.items()}
        blocks += page.blocks
        ends[name] = len(blocks)
    if not blocks:
        raise Unreadable("It holds pictures and no text. Convert it to PDF to have it read by OCR.")
    book.notes += shortfall(tallies) + pictures.notes()

    marks = [
        Mark(titles, start)
        for titles, target in package.contents()
        if (start := places.get(target, places.get(target.partition("#")[0]))) is not None
    ]
    for kind, target in package.landmarks():
        if kind and kind not in STARTING_POINTS and target in places:
            _label(blocks, kind, places[target], ends[target.partition("#")[0]], marks)
    book.blocks = under_outline(with_guessed_headings(blocks), marks)
    return book


def _parse(archive: Archive, name: str) -> Element:
    return parse_html(decode_markup(archive.load(name)))


def _linked(archive: Archive, page: str, link: str) -> bytes:
    return archive.load(_target(page, link))


def _resolved(origin: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(origin), path))


def _target(origin: str, link: str | None) -> str:
    path, _, anchor = unquote(link or "").partition("#")
    path = _resolved(origin, path) if path else origin
    return f"{path}#{anchor}" if anchor else path


def _entries(contents: Element, origin: str, tag: str) -> list[Entry]:
    def title(entry: Element) -> str:
        label = next(entry.iter("a", "span", "navlabel"), None)
        return "" if label is None else one_line("".join(label.itertext()))

    entries = []
    for entry in contents.iter(tag):
        link = next(entry.iter("a", "content"), None)
        if link is not None:
            titles = tuple(map(title, reversed([entry, *entry.iterancestors(tag)])))
            entries.append((titles, _target(origin, link.get("href") or link.get("src"))))
    return entries


def _label(blocks: list[Block], kind: str, start: int, end: int, marks: list[Mark]) -> None:
    """Add `kind` to the semantics of a part. A landmark says only where the part starts.

    The part ends with its file, at the next entry that is no deeper, or at a heading as high.
    """
    if start >= end:
        return
    depth = min((len(mark.titles) for mark in marks if mark.start == start), default=99)
    end = min([end, *(m.start for m in marks if m.start > start and len(m.titles) <= depth)])
    level = blocks[start].level or 6
    for index in range(start, end):
        block = blocks[index]
        if index > start and 0 < block.level <= level:
            break
        if kind not in block.semantics:
            blocks[index] = replace(block, semantics=(*block.semantics, kind))
