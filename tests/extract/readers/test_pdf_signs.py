"""Figures and signs that a PDF draws in pieces, or in fonts with codes of their own."""

import pytest
from reportlab.pdfbase.pdfmetrics import stringWidth

from extract.book_files import Text, paragraphs, pdf, typeset

BODY = typeset(paragraphs(1, 2))


def run_on(*pieces):
    """One line. A piece is its text, or that with its size and how far it is raised."""
    x, drawn = 72.0, []
    for piece in pieces:
        text, size, rise = (piece, 10, 0) if isinstance(piece, str) else piece
        drawn.append(Text(text, 400 - rise, round(x, 2), size))
        x += stringWidth(text, "Helvetica", size)
    return drawn


def last_text(read, lines, **options):
    return read("a.pdf", pdf([BODY + lines], **options)).blocks[-1].text


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["It cost $45.", ("7", 7, 4), " Few paid."], "It cost $45.[7] Few paid."),
        (["It cost $45", ("12", 7, 4), " in all."], "It cost $45[12] in all."),
        (["It came in 1929", ("3", 7, 4), " at last."], "It came in 1929[3] at last."),
        (["It holds 2", ("10", 7, 4), " grains."], "It holds 2^10 grains."),
        (["It cost $45.", "7", " in all."], "It cost $45.7 in all."),
        (["Bid 52", ("15", 7, 4), "/", ("16", 7, 0), " at noon."], "Bid 52 15/16 at noon."),
        (["Up by ", ("3", 7, 4), "/", ("8", 7, 0), " at noon."], "Up by 3/8 at noon."),
        (["Take x", ("1/2", 7, 4), " of it."], "Take x^(1/2) of it."),
        (["On 21/2 it fell."], "On 21/2 it fell."),
    ],
)
def test_raised_figures_stay_apart_from_their_neighbours(read, pieces, text):
    assert last_text(read, run_on(*pieces)) == text


def test_a_slash_over_a_sign_negates_it_and_a_real_six_stays(read):
    start, equals = run_on("Where 6= 2 + 4, n ", "= 0 holds.")
    slash = Text("6", 400, equals.x)
    assert last_text(read, [start, slash, equals]) == "Where 6= 2 + 4, n ≠ 0 holds."


def test_an_accent_joins_only_the_letter_that_it_is_drawn_over(read):
    start, rest = run_on("Type `ls` at the caf", "e now.")
    accent = Text("´", 400, rest.x + 1)
    assert last_text(read, [start, accent, rest]) == "Type `ls` at the café now."


def test_old_style_figures_and_nameless_ligatures_are_read(read):
    line = Text("In {} the #rst pro#t came from #ne @our, and a @ood.", 400)
    meanings = {"{": "\uf731", "}": "\uf739", "#": "\ue123", "@": "\ue007"}
    text = last_text(read, [line], meanings=meanings)
    assert text == "In 19 the first profit came from fine flour, and a flood."


def test_symbol_and_tex_fonts_are_read_by_their_own_tables(read):
    start, sigma, middle, total, rest = run_on("The spread ", "#", " is the sum ", "P", " of all.")
    fonts = [Text("#", 400, sigma.x, font="SymbolMT"), Text("P", 400, total.x, font="CMEX10")]
    text = last_text(read, [start, fonts[0], middle, fonts[1], rest], meanings={"#": "\uf073"})
    assert text == "The spread σ is the sum ∑ of all."


def test_what_cannot_be_decoded_is_marked_and_counted(read):
    book = read("a.pdf", pdf([BODY, [Text("It sold for 1#94.", 400)]], meanings={"#": "\ue555"}))
    assert book.blocks[-1].text == "It sold for 1[?]94."
    assert book.notes[0].startswith("Warning: 1 character on page 2 could not be decoded")


def test_an_arabic_ligature_keeps_the_order_of_its_letters(read):
    meanings = {"1": "م", "2": "لا", "3": "س", "4": "ل", "5": "ا"}
    book = read("a.pdf", pdf([[Text("12345", 400)]], meanings=meanings))
    assert book.blocks[0].text == "السلام"
