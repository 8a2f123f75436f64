"""Reading a web page, or a book in one HTML file, without the site's navigation."""

from lxml import etree

from shelftune.extract.book import Book
from shelftune.extract.guard import Tally, ink, ink_in_markup, shortfall
from shelftune.extract.markup.blocks import HtmlPage
from shelftune.extract.markup.formulas import Element
from shelftune.extract.markup.html_tree import Load, decode_markup, parse_html
from shelftune.extract.pictures.in_markup import read_images
from shelftune.extract.pictures.reader import PictureReader
from shelftune.extract.prose.authors import credit
from shelftune.extract.prose.cleaning import one_line
from shelftune.extract.prose.titles import with_guessed_headings
from shelftune.extract.source import SourceFile

SITE = (
    "//nav | //body/footer | //aside[not(ancestor::main or ancestor::article or ancestor::section)]"
    " | //*[@role='navigation' or @role='banner' or @role='contentinfo' or @role='search']"
)
AUTHORS = (
    "//meta[translate(@name, 'ACDU', 'acdu') = 'author' or @name = 'citation_author'"
    " or translate(@name, 'CD', 'cd') = 'dc.creator']/@content"
)


def read(source: SourceFile) -> Book:
    text = decode_markup(source.path.read_bytes())
    root = parse_html(text)
    title = one_line(root.findtext("head/title") or "")
    author = credit(root.xpath(AUTHORS))
    with_site = _ink(root)
    for element in root.xpath(SITE):
        element.clear(keep_tail=True)
    # Only <main> is read, unless several pages were joined into the file.
    main = root.xpath("//main | //*[@role='main']")
    content = main[0] if len(main) == 1 and len(root.findall("body")) <= 1 else root
    went_in = ink_in_markup(text) - (with_site - _ink(content))
    book = book_from_html(source, title, content, went_in)
    book.blocks, book.author = with_guessed_headings(book.blocks), author
    return book


def book_from_html(
    source: SourceFile, title: str, root: Element, went_in: int, load: Load = lambda link: b""
) -> Book:
    """Also the last step for Markdown and Word. `went_in` counts the file's letters and digits."""
    pictures = PictureReader(source)
    read_images(root, pictures, load)
    blocks = HtmlPage(root, load).blocks
    tally = Tally("the file", went_in, sum(ink(block.text) for block in blocks))
    return Book(title, blocks=blocks, notes=shortfall([tally]) + pictures.notes())


def _ink(element: Element) -> int:
    markup = etree.tostring(element, method="html", encoding="unicode", with_tail=False)
    return ink_in_markup(markup)
