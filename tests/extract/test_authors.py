"""A book's author, title and printed pages, from the file and from Calibre."""

import io
from pathlib import Path

import pypdf
import pytest

from extract.book_files import (
    Text,
    docx,
    epub,
    epub_members,
    mobi,
    paragraphs,
    pdf,
    prose,
    tagged,
    typeset,
    zipped,
)
from shelftune.config.extract import Extract
from shelftune.extract.manifest import load_book
from shelftune.extract.opf import title_and_author
from shelftune.extract.shelf.library import library_fingerprint
from shelftune.select.split import split_book

BODY = paragraphs(1, 2)


def opf(title, creators):
    return (
        '<?xml version="1.0" encoding="utf-8"?><package xmlns="http://www.idpf.org/2007/opf">'
        '<metadata xmlns:dc="http://purl.org/dc/elements/1.1/" '
        f'xmlns:opf="http://www.idpf.org/2007/opf"><dc:title>{title}</dc:title>{creators}'
        "</metadata></package>"
    )


def creator(name, attributes=""):
    return f"<dc:creator {attributes}>{name}</dc:creator>"


def edited_pdf(pages, labels=(), **metadata):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(pages)))
    writer.add_metadata({f"/{key}": value for key, value in metadata.items()})
    for first, last, style in labels:
        writer.set_page_label(first, last, style)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("creators", "author"),
    [
        (creator("Ada Brine") + creator("Ole Vik") + creator("Tam"), "Ada Brine, Ole Vik and Tam"),
        (creator("Ada Brine", 'opf:role="aut"') + creator("Ole", 'opf:role="trl"'), "Ada Brine"),
        (creator("Ole Vik", 'id="a"') + '<meta refines="#a" property="role">ill</meta>', ""),
        (creator("Brine, Ada, 1883-1946"), "Brine, Ada"),
        (creator("Unknown"), ""),
    ],
)
def test_an_epub_names_its_authors_and_no_other_creator(read, creators, author):
    members = epub_members({"a.xhtml": tagged(BODY)})
    members["OPS/book.opf"] = members["OPS/book.opf"].replace("</meta", f"{creators}</meta")
    members["OPS/book.opf"] = members["OPS/book.opf"].replace("xmlns:dc", 'xmlns:opf="o" xmlns:dc')
    assert read("a.epub", zipped(members)).author == author


@pytest.mark.parametrize(
    ("name", "opening", "author"),
    [
        ("a.md", "---\ntitle: Tides: a life\nauthor: Ada Brine\n---", "Ada Brine"),
        ("a.md", "---\nauthors: [Ada Brine, 'Ole Vik']\n---", "Ada Brine and Ole Vik"),
        ("a.md", "---\nauthor:\n- name: Ada Brine\n  city: Vessby\ntags: [a]\n---", "Ada Brine"),
        ("a.md", "---\nauthor: [never closed\n---", ""),
        ("a.html", '<head><meta name="Author" content="Ada Brine"></head>', "Ada Brine"),
        ("a.txt", "The Project Gutenberg eBook of Tides\n\nAuthor: Homer", "Homer"),
        ("a.txt", "TIDES\n\nBY\n\nADA VAN BRINE, M.A.", "Ada Van Brine"),
        ("a.md", "# Tides\n\n*by Ada Brine and O. Vik*", "Ada Brine and O. Vik"),
        ("a.txt", "Tides\n\nAda Brine\n\nCopyright © 2020 Ada Brine", "Ada Brine"),
        ("a.txt", "Tides\n\nTranslated\n\nby\n\nOle Vik", ""),
        ("a.txt", "Tides\n\nWith a foreword\n\nby Ole Vik", ""),
        ("a.md", "# Tides\n\nBy the Same Author", ""),
        ("a.md", "# By Any Means\n\nA history", ""),
        ("a.md", "# Tides\n\n## By Spring Tide", ""),
        ("a.md", "# Tides\n\nNorthern Waters", ""),
        ("a.md", f"# Tides\n\n{BODY[1]}\n\nBy Ole Vik", ""),
    ],
)
def test_a_header_or_a_title_page_names_the_author(read, name, opening, author):
    assert read(name, f"{opening}\n\n{BODY[0]}\n").author == author


def test_a_kindle_book_names_its_author(read):
    page = f"<html><body>{tagged(BODY)}</body></html>"
    assert read("a.mobi", mobi(page, author="Åda Brine".encode())).author == "Åda Brine"


@pytest.mark.parametrize(
    ("field", "printed", "author"),
    [
        ("Ada Brine", "A history", "Ada Brine"),
        ("Ada Brine; Ole Vik", "A history", "Ada Brine and Ole Vik"),
        ("Tess Typist", "by Ada Brine", "Ada Brine"),
        ("Ada Brine[1em] %%#", "Ada Brine", "Ada Brine"),
        ("Ada Brine[1em] %%#", "A history", ""),
        ("Microsoft Office User", "A history", ""),
        ("abrine", "A history", ""),
        ("Tides", "A history", ""),
    ],
)
def test_the_author_field_of_a_pdf_or_word_file_is_checked(read, field, printed, author):
    texts = ["Tides", printed, *BODY]
    assert read("a.pdf", edited_pdf([typeset(texts)], Author=field)).author == author
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in texts)
    core = {"docProps/core.xml": f'<p xmlns:dc="d"><dc:creator>{field}</dc:creator></p>'}
    assert read("a.docx", docx(body, parts=core)).author == author


def test_a_deck_is_titled_by_its_first_line_and_its_chapter(read):
    slides = [[Text("Tides", 100, size=24), Text("Spring term", 140)]]
    slides += [[Text("Chapter 12. Neaps", 100, size=18), *typeset(BODY, top=140)]]
    deck = edited_pdf(slides, Title=" Tides   SEA 101Based on notes.  Spring term")
    assert read("a.pdf", deck).title == "Tides (Chapter 12)"


def test_a_passage_has_the_printed_numbers_of_its_pages(read):
    pages = [typeset([text]) for text in paragraphs(2, 4)]
    labelled = read("a.pdf", edited_pdf(pages, [(0, 1, "/r"), (2, 3, "/D")]))
    found = [(passage.pages, passage.page_labels) for passage in split_book(labelled, "a.pdf")]
    assert found == [([1], ("i",)), ([2], ("ii",)), ([3], ("1",)), ([4], ("2",))]
    assert not any(passage.page_labels for passage in split_book(read("b.pdf", pdf(pages)), "b"))


CALIBRE = opf("Søk &amp; Sand", creator("Åda Brine"))


def test_calibres_metadata_wins_and_a_change_to_it_is_noticed(run):
    files = {"B/S (1)/S - B.epub": epub(paragraphs(1)), "B/S (1)/metadata.opf": CALIBRE}
    (book,) = run(files).values()
    assert (book.title, book.author) == ("Søk & Sand", "Åda Brine")
    assert load_book(Path("results/manifest.json"), book).title == "Søk & Sand"
    before = library_fingerprint(Path("books"), Extract())
    (book,) = run({"B/S (1)/metadata.opf": opf("Unknown", creator("Ole Vik"))}).values()
    assert (book.title, book.author) == ("Tides", "Ole Vik")
    assert library_fingerprint(Path("books"), Extract()) != before


def test_metadata_reaches_a_kept_copy_elsewhere_and_no_other_book(run):
    text = prose(1)
    files = {"a.txt": text, "b.txt": prose(2), "metadata.opf": opf("Stray", creator("Ole Vik"))}
    files |= {"c.txt": prose(3), "c.opf": opf("Export", ""), "d/d.txt": prose(4)}
    found = run(files | {"S/s.txt": text, "S/metadata.opf": CALIBRE, "d/metadata.opf": "<pack"})
    assert (found["a.txt"].status, found["a.txt"].title) == ("kept", "Søk & Sand")
    assert (found["b.txt"].author, found["c.txt"].title) == ("", "Export")
    assert "OPF file" in found["d/d.txt"].warnings[0]


@pytest.mark.parametrize(
    "saved",
    [
        CALIBRE.encode("utf-16"),
        f"\r\n{CALIBRE}".encode("utf-8-sig"),
        CALIBRE.replace("&amp;", "&").encode(),
        CALIBRE.replace("xmlns:dc", "xmlns:other").replace("dc:title", "dc:Title").encode(),
    ],
)
def test_metadata_saved_by_hand_reads_the_same(saved):
    assert title_and_author(saved) == ("Søk & Sand", "Åda Brine")
