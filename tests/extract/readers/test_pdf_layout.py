"""Tables, and what stands beside, across or outside a page's text."""

import io
from dataclasses import replace

import pypdf
import pytest

from extract.book_files import Picture, Text, paragraphs, pdf, sentences, typeset

BODY = typeset(paragraphs(1, 2))
LONG = " ".join(sentences(2, 9))


def texts(read, *pages):
    return [block.text for block in read("a.pdf", pdf(pages)).blocks]


def cells(rows, top=300):
    return [
        Text(text, top + 13 * down, 72 + 130 * across)
        for down, row in enumerate(rows)
        for across, text in enumerate(row)
        if text
    ]


def test_a_blank_cell_keeps_its_column(read):
    rows = [["Item", "Out", "In", "Left"], ["Seed", "40", "", "160"], ["", "", "75", "235"]]
    table = "Item | Out | In | Left\nSeed | 40 | | 160\n| | 75 | 235"
    assert texts(read, BODY + cells(rows))[-1] == table


@pytest.mark.parametrize("drawn", ["by line", "by cell"])
def test_a_cell_of_two_lines_stays_in_its_row(read, drawn):
    rows = [["Boat", "Use", "Crew"], ["Punt", "Cutting the", "1"], ["", "tall reeds", ""]]
    lines = cells([*rows, ["Skiff", "Crossing", "2"]])
    if drawn == "by cell":
        lines[5:7] = lines[6], lines[5]
    table = "Boat | Use | Crew\nPunt | Cutting the tall reeds | 1\nSkiff | Crossing | 2"
    assert texts(read, BODY + lines)[-1] == table


@pytest.mark.parametrize("drop", [6, 6.5])
def test_a_cell_that_is_centred_beside_two_lines_stays_in_their_row(read, drop):
    lines = cells([["what it is", "price"]])
    for at, (name, price) in enumerate([("oats", "40"), ("rye", "75")]):
        y = 313 + 24 * at
        lines += [Text("a sack of", y), Text(f"best {name}", y + 12), Text(price, y + drop, 202)]
    table = "what it is | price\na sack of best oats | 40\na sack of best rye | 75"
    assert (
        texts(read, [*BODY, *lines, *cells([["a pail", "2"]], 361)])[-1] == f"{table}\na pail | 2"
    )


def test_a_sideways_table_is_read_and_the_label_of_an_axis_is_not(read):
    rows = [["Harbour", "Spring rise"], ["Saltby", "14 feet"], ["Eastwick", "21 feet"]]
    table = [Text(c.text, 700 - c.x, c.y - 100, matrix="0 1 -1 0") for c in cells(rows)]
    assert texts(read, BODY + table)[-1] == "\n".join(map(" | ".join, rows))
    assert texts(read, BODY + table[:1]) == paragraphs(1, 2)


@pytest.mark.parametrize(
    "stamp",
    [
        [Text("Licensed to Ann Reader <ann@example.com>", 125, 90, 14, state="0.8 g")],
        [Text("Ann Reader, 4 Mill Lane", 130, 90), Text("Saltby SB1 2XY", 142, 90)],
        [Text("Bought by Ann Reader", 400, 90, 30, matrix=".7 .7 -.7 .7")],
        [
            Text("Purchased by Ann Reader of 4 Mill Lane", 600, x, matrix="0 1 -1 0")
            for x in (9, 22)
        ],
    ],
    ids=["across", "address", "slanted", "up the margin"],
)
def test_a_buyers_stamp_goes(read, stamp):
    pages = [typeset(paragraphs(at, 4)) + stamp for at in range(4)]
    assert texts(read, *pages) == [text for at in range(4) for text in paragraphs(at, 4)]


def test_a_stamp_that_counts_the_pages_goes(read):
    stamps = [Text(f"Sold to Ann Reader, sheet {at}", 125, 90, 14) for at in range(3)]
    pages = [[*typeset(paragraphs(at, 4)), stamps[at]] for at in range(3)]
    assert texts(read, *pages) == [text for at in range(3) for text in paragraphs(at, 4)]


@pytest.mark.parametrize(("step", "x"), [(1, 45), (5, 45), (5, 560)])
@pytest.mark.parametrize("drawn", ["with each line", "afterwards"])
def test_line_numbers_go(read, step, x, drawn):
    text = " ".join(sentences(2, 30))
    lines = typeset([text])
    numbers = [Text(str(at), line.y, x, 7) for at, line in enumerate(lines, 1) if at % step == 0]
    page = lines + numbers
    if drawn == "with each line":
        page.sort(key=lambda line: (line.y, line.x))
    assert texts(read, page) == [text]


def test_the_numbers_of_a_tables_rows_stay(read):
    rows = [[str(at), f"Port {at}", "Dry"] for at in range(1, 8)]
    assert texts(read, BODY + cells(rows))[-1] == "\n".join(map(" | ".join, rows))


@pytest.mark.parametrize("x", [5, 520])
def test_a_side_note_follows_its_paragraph(read, x):
    lines = typeset([LONG])
    note = [Text("Drains were", lines[2].y, x, 7), Text("made of clay.", lines[2].y + 9, x, 7)]
    assert texts(read, lines[:3] + note + lines[3:]) == [LONG, "Drains were made of clay."]


def test_a_drop_cap_joins_its_word(read):
    lines = typeset([LONG[1:]])
    lines[:3] = [replace(line, x=102) for line in lines[:3]]
    assert texts(read, [Text(LONG[0], lines[2].y, size=42), *lines]) == [LONG]


@pytest.mark.parametrize("state", ["1 g", "3 Tr"])
def test_unseen_text_goes_and_white_on_a_dark_ground_stays(read, state):
    ground = "0 g 60 380 300 30 re f 1 g"
    page = [*BODY, Text("An old draft.", 300, state=state), Text("In white.", 400, state=ground)]
    book = read("a.pdf", pdf([page]))
    assert [block.text for block in book.blocks] == [*paragraphs(1, 2), "In white."]
    assert "invisible text was left out on 1 page" in book.notes[0]


def test_each_half_of_a_cropped_spread_is_read_once(read):
    spread = typeset(paragraphs(1, 3)) + typeset(paragraphs(2, 3), x=684)
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf([spread, spread], width=1224)))
    for at, page in enumerate(writer.pages):
        page.cropbox = pypdf.generic.RectangleObject([612 * at, 0, 612 * (at + 1), 792])
    writer.write(saved := io.BytesIO())
    book = read("a.pdf", saved.getvalue())
    assert [block.text for block in book.blocks] == paragraphs(1, 3) + paragraphs(2, 3)


def test_a_page_that_loses_much_of_its_text_is_named(read):
    askew = [replace(line, matrix=".8 .6 -.6 .8") for line in typeset([LONG], top=600)]
    (note,) = read("a.pdf", pdf([BODY, typeset(paragraphs(3, 1)) + askew])).notes
    assert note.startswith("Warning: Only") and "in page 2 came out" in note


def test_text_on_a_plain_picture_is_no_scan(read):
    assert read("a.pdf", pdf([Picture(1, 1, b"\xf0", under=BODY)])).notes == []
