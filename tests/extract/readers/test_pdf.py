import io
from dataclasses import replace

import pypdf
import pytest
from pypdf.generic import Fit

from extract.book_files import Picture, Text, paragraphs, pdf, sentences, typeset
from shelftune.extract.source import Unreadable


def texts(book):
    return [block.text for block in book.blocks]


def edited(document, change):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(document))
    change(writer)
    saved = io.BytesIO()
    writer.write(saved)
    return saved.getvalue()


def test_running_headers_footers_and_page_numbers_go(read):
    pages = [
        [
            Text("The Tide Tables" if at % 2 else f"Section {'ABCDEFGH'[at] * 4}s", 40),
            *typeset(paragraphs(at, 3)),
            Text(f"Page {at + 11} of 99", 750, 280),
        ]
        for at in range(8)
    ]
    book = read("a.pdf", pdf(pages))
    assert texts(book) == [text for at in range(8) for text in paragraphs(at, 3)]
    assert [block.page for block in book.blocks][::3] == list(range(1, 9))


def test_chapter_labels_at_the_top_of_pages_are_no_running_header(read):
    pages = [typeset(paragraphs(at, 3)) for at in range(9)]
    for number in (1, 2, 3):
        pages[3 * number - 3].insert(0, Text(f"Chapter {number}", 60))
    headings = [block.text for block in read("a.pdf", pdf(pages)).blocks if block.level]
    assert headings == ["Chapter 1", "Chapter 2", "Chapter 3"]


@pytest.mark.parametrize("drawn", ["by column", "by row", "right column first"])
def test_two_columns_are_read_left_then_right(read, drawn):
    left, right = typeset(paragraphs(1, 4), width=44), typeset(paragraphs(2, 4), x=320, width=44)
    lines = {
        "by column": left + right,
        "by row": sorted(left + right, key=lambda line: line.y),
        "right column first": right + left,
    }[drawn]
    title = Text("A title that runs across both of the columns", 60, 130, size=18)
    book = read("a.pdf", pdf([[title, *lines]]))
    assert texts(book) == [title.text, *paragraphs(1, 4), *paragraphs(2, 4)]


def test_a_sentence_runs_on_past_a_footnote_and_the_end_of_a_page(read):
    whole = " ".join(sentences(1, 8)).replace(". ", ", ").lower()
    lines = typeset([whole])
    note = Text("1 As the harbour master said.", 700, size=8)
    book = read("a.pdf", pdf([[*lines[:3], note], lines[3:]]))
    assert texts(book) == [whole, note.text]
    assert [(block.page, block.last_page) for block in book.blocks] == [(1, 2), (1, None)]
    turn = whole.index(lines[3].text)
    assert [book.blocks[0].page_at(turn + step) for step in (-3, 3)] == [1, 2]


def test_a_sentence_runs_on_past_a_figure(read):
    line = "the water stands at the same height on the wall of the harbour at each of the"
    page = [
        Text(line, 100),
        Text(line, 112),
        Text("Fig. 2. The wall", 300),
        Text("spring tides.", 340),
    ]
    assert texts(read("a.pdf", pdf([page]))) == [f"{line} {line} spring tides.", "Fig. 2. The wall"]


def test_the_books_own_spelling_decides_each_hyphen(read):
    lines = [
        "The volatility of a well-known stock is the price of its options, and the vola-",
        "tility of any other stock is a guess, as is plain to all traders and is well-",
        "known to their brokers.",
    ]
    (text,) = texts(read("a.pdf", pdf([[Text(t, 100 + 12 * at) for at, t in enumerate(lines)]])))
    assert "the volatility of any" in text
    assert "is well-known to" in text


def test_headings_lists_tables_code_and_exponents_stay_readable(read):
    rows = [("Strike", "Call", "Put"), ("40", "2.78", "1.99")]
    page = [
        Text("Parity", 60, size=18),
        *typeset(paragraphs(1, 2), top=90),
        Text("Prices", 220, font="Helvetica-Bold"),
        *(
            Text(c, 250 + 12 * r, 72 + 90 * at)
            for r, row in enumerate(rows)
            for at, c in enumerate(row)
        ),
        Text("• Buy a call", 300),
        Text("• Sell a put", 312),
        Text("if due:", 350, font="Courier"),
        Text("pay()", 362, 96, font="Courier"),
        Text("Discount by e", 400),
        Text("-rT", 393.5, 134, size=6),
    ]
    blocks = read("a.pdf", pdf([page])).blocks
    assert [(block.kind, block.text) for block in blocks if block.text not in paragraphs(1, 2)] == [
        ("heading", "Parity"),
        ("heading", "Prices"),
        ("table", "Strike | Call | Put\n40 | 2.78 | 1.99"),
        ("list", "- Buy a call\n- Sell a put"),
        ("code", "if due:\n    pay()"),
        ("paragraph", "Discount by e^(-rT)"),
    ]


def test_a_slanted_watermark_is_left_out(read):
    stamp = Text("REVIEW COPY", 500, 150, size=50, matrix="0.7 0.7 -0.7 0.7")
    assert texts(read("a.pdf", pdf([[*typeset(paragraphs(1, 3)), stamp]]))) == paragraphs(1, 3)


def test_a_slide_that_builds_up_is_read_once(read):
    points = sentences(1, 3)
    steps = [points[:1], points[:2], points, sentences(2, 1)]
    slides = [[*typeset(step), Text(str(at + 1), 770, 900)] for at, step in enumerate(steps)]
    book = read("a.pdf", pdf(slides, width=1000))
    assert " ".join(texts(book)) == " ".join([*points, *sentences(2, 1)])


def test_bookmarks_hold_from_the_block_that_they_point_at(read):
    first, second, third = paragraphs(1, 3)
    page = [
        *typeset([first]),
        Text("1.1 Neaps", 200),
        *typeset([second], 220),
        *typeset([third], 400),
    ]

    def add_bookmarks(writer):
        chapter = writer.add_outline_item(title="Tides", page_number=0)
        writer.add_outline_item(title="Neaps", page_number=0, parent=chapter)
        writer.add_outline_item(title="Index", page_number=0, fit=Fit.xyz(0, 792 - 380))

    blocks = read("a.pdf", edited(pdf([page]), add_bookmarks)).blocks
    assert [(block.level, block.outline) for block in blocks] == [
        (0, ("Tides",)),
        (2, ("Tides", "Neaps")),
        (0, ("Tides", "Neaps")),
        (0, ("Index",)),
    ]


@pytest.mark.parametrize("unicode_from", [0xE000, ord("D")])
def test_a_garbled_font_map_is_noticed(read, unicode_from):
    english = "The tide comes in twice a day and the boats go out on the ebb before it is light"
    with pytest.raises(Unreadable, match="garbled font map"):
        read("a.pdf", pdf([typeset([english] * 9)], unicode_from=unicode_from))


def test_a_cover_needs_no_ocr_but_a_run_of_scans_is_reported(read):
    picture, page = Picture(1, 1, b"\x80"), typeset(paragraphs(1))
    assert read("a.pdf", pdf([picture, page, page[:9], page[9:]])).notes == []
    (note,) = read("a.pdf", pdf([page, *[picture] * 4])).notes
    assert note == "Warning: 4 pages of pictures could not be read (2, 3, 4, 5). OCR is off."


def test_only_a_password_for_opening_stops_the_reader(read):
    document = pdf([typeset(paragraphs(1, 2))])
    with pytest.raises(Unreadable, match="needs a password"):
        read("a.pdf", edited(document, lambda writer: writer.encrypt("sesame")))
    restricted = edited(document, lambda writer: writer.encrypt("", "owner"))
    assert texts(read("a.pdf", restricted)) == paragraphs(1, 2)


def test_a_truncated_file_is_named(read):
    with pytest.raises(Unreadable, match="cut short"):
        read("a.pdf", pdf([typeset(paragraphs(1))])[:900])


def test_pypdf_reads_what_pdfium_refuses(read):
    book = read("a.pdf", b"X-Mailer: junk\n" * 100 + pdf([typeset(paragraphs(1, 2))]))
    assert texts(book) == paragraphs(1, 2)
    assert "repaired" in book.notes[0]


def test_type_is_measured_as_it_is_printed(read):
    """Many programs set every font at size 1, and scale it."""
    page = [Text("Tides", 60, size=18), *typeset(paragraphs(1, 2))]
    scaled = [replace(line, size=1, matrix=f"{line.size} 0 0 {line.size}") for line in page]
    assert read("a.pdf", pdf([scaled])).blocks == read("b.pdf", pdf([page])).blocks


def test_another_programs_ocr_with_its_uneven_sizes_still_gives_paragraphs(read):
    lines = [replace(line, size=9.5 + at % 7 / 5) for at, line in enumerate(typeset(paragraphs(1)))]
    book = read("a.pdf", pdf([lines]))
    assert (texts(book), book.ocr_pages) == (paragraphs(1), 1)


def test_pages_of_one_line_are_not_taken_for_headers(read):
    cards = [f"The tide on day {day} is high at noon." for day in range(1, 6)]
    assert texts(read("a.pdf", pdf([[Text(card, 100)] for card in cards]))) == cards


def test_a_fraction_is_put_on_its_line(read):
    page = [
        Text("d =", 200),
        Text("ln(S/K)", 190.5, 90),
        Text("vT", 207, 100.5),
        *typeset(paragraphs(1), 240),
    ]
    assert texts(read("a.pdf", pdf([page])))[0] == "d = (ln(S/K))/(vT)"
