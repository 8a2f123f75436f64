"""A web page or a book in one HTML file, without the site around it."""

from shelftune.extract.book import Book
from shelftune.extract.cleaning import one_line
from shelftune.extract.formulas import Element
from shelftune.extract.markup import parse_html, read_page
from shelftune.extract.source import Source
from shelftune.extract.titles import with_guessed_headings

SITE = (
    "//nav | //body/footer | //aside[not(ancestor::main or ancestor::article or ancestor::section)]"
    " | //*[@role='navigation' or @role='banner' or @role='contentinfo' or @role='search']"
)


def read(source: Source) -> Book:
    root = parse_html(source.path.read_bytes())
    title = one_line(root.findtext("head/title") or "")
    for element in root.xpath(SITE):
        element.set("hidden", "")
    return Book(title, blocks=with_guessed_headings(read_page(_content(root)).blocks))


def _content(root: Element) -> Element:
    main = root.xpath("//main | //*[@role='main']")
    if len(main) != 1:
        return root
    main[0].tail = None
    return main[0]
