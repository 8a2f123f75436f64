"""Tables and formulas that a book has only as pictures."""

import base64
import io
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw

from extract.book_files import (
    Picture,
    Text,
    docx,
    epub_members,
    mobi,
    paragraphs,
    pdf,
    typeset,
    zipped,
)

ROWS = [
    ("Position", "Maximum loss", "Premium"),
    ("Long call", "Premium paid", "2.78"),
    ("Short call", "Unlimited", "-2.78"),
    ("Long put", "Premium paid", "1.99"),
]
TABLE_TEXT = "\n".join(" | ".join(row) for row in ROWS)


def drawn(texts, width=300, height=80):
    page = pypdfium2.PdfDocument(pdf([texts]))[0]
    return page.render(3, crop=(0, 792 - height, 612 - width, 0)).to_pil().convert("L")


def table():
    return drawn(
        [
            Text(cell, 16 + 17 * row, 8 + 100 * column)
            for row, cells in enumerate(ROWS)
            for column, cell in enumerate(cells)
        ]
    )


def ruled_table():
    image = table()
    for top in range(12, 200, 51):
        for left in range(6, 700, 296):
            ImageDraw.Draw(image).rectangle((left, top, left + 296, top + 51), outline=0)
    return image


def dark_table():
    return table().point(lambda value: 255 - value)


def sideways_table():
    return table().rotate(90, expand=True)


def formula():
    return drawn([Text("FV = 100 (1 + r)", 18, 8, 12), Text("nT", 12, 94, 7)], 120, 28)


def chart():
    ticks = [Text(f"{50 * at}.00", 150 - 25 * at, 4) for at in range(6)]
    image = drawn([*ticks, Text("Stock price at expiry", 170, 100)], height=180)
    ImageDraw.Draw(image).line([(130, 450), (400, 450), (850, 60)], fill=0, width=3)
    return image


def photograph():
    noise = np.random.default_rng(0).integers(0, 256, (60, 90), dtype=np.uint8)
    return Image.fromarray(noise).resize((450, 300))


def on_a_page(image, seed=1):
    text = [*typeset(paragraphs(seed, 1)), *typeset(paragraphs(seed + 50, 1), top=500)]
    place = f"{image.width / 3} 0 0 {image.height / 3} 72 340"
    return Picture(image.width, image.height, image.tobytes(), text, place)


def png(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def in_epub(image):
    members = epub_members({"a.xhtml": '<p>Before.</p><p><img src="p7.png"/></p><p>After.</p>'})
    return zipped(members | {"OPS/p7.png": png(image)})


def in_docx(content, name="p7.png"):
    schemas = "http://schemas.openxmlformats.org"
    ids = f"{schemas}/officeDocument/2006/relationships"
    image = f'<v:imagedata xmlns:v="urn:schemas-microsoft-com:vml" xmlns:r="{ids}" r:id="i"/>'
    links = f'<Relationships xmlns="{schemas}/package/2006/relationships">'
    links += f'<Relationship Id="i" Type="{ids}/image" Target="media/{name}"/></Relationships>'
    parts = {"word/_rels/document.xml.rels": links, f"word/media/{name}": content}
    return docx(f"<w:p><w:r><w:t>Before.</w:t><w:pict>{image}</w:pict></w:r></w:p>", parts=parts)


@pytest.mark.parametrize("picture", [table, ruled_table, dark_table, sideways_table, formula])
def test_without_ocr_the_page_is_flagged(read, picture):
    (note,) = read("a.pdf", pdf([typeset(paragraphs(9, 2)), on_a_page(picture())])).notes
    assert note.startswith("Warning: Tables or formulas may be missing: 1 picture (page 2)")


def test_charts_photographs_and_a_logo_on_each_page_are_not_flagged(read):
    logo = drawn([Text("Harbour Press 1921", 18, 8, 14)], 150, 28)
    pages = [chart(), photograph(), logo, logo, logo]
    assert read("a.pdf", pdf([on_a_page(image, at) for at, image in enumerate(pages)])).notes == []


def test_other_formats_flag_their_pictures(read):
    embedded = base64.b64encode(png(table())).decode()
    kindle = '<html><head></head><body><p>Text.</p><img recindex="00001"/></body></html>'
    for name, content, place in [
        ("a.mobi", mobi(kindle, images=[png(table())]), "image"),
        ("a.epub", in_epub(table()), "p7.png"),
        ("a.docx", in_docx(png(table())), "p7.png"),
        ("b.docx", in_docx(b"an old equation", "p7.wmf"), "p7.wmf"),
        ("a.html", f'<p>Text.<img src="data:image/png;base64,{embedded}">', "embedded"),
        ("a.md", "Text. ![](img/table-3.png) ![A stable](img/horse.png)", "table-3.png"),
    ]:
        (note,) = read(name, content).notes
        assert f"may be missing: 1 picture ({place}" in note
    assert read("b.epub", in_epub(photograph())).notes == []


def test_a_damaged_picture_does_not_cost_the_book(read):
    packed = bytearray(in_epub(table()))
    packed[packed.index(b"OPS/p7.png") + 200] ^= 0xFF
    assert [block.text for block in read("a.epub", bytes(packed)).blocks] == ["Before.", "After."]


@pytest.mark.slow
@pytest.mark.parametrize("picture", [table, ruled_table, dark_table, sideways_table])
def test_ocr_puts_a_table_in_its_place(run, picture):
    (document,) = run({"a.pdf": pdf([on_a_page(picture())])}, min_chars=0).values()
    assert document.notes == ["OCR read 1 picture (page 1)."]
    parts = Path("results/corpus.txt").read_text().strip().split("\n\n")
    assert parts == [*paragraphs(1, 1), TABLE_TEXT, *paragraphs(51, 1)]


@pytest.mark.slow
def test_ocr_reads_a_table_in_an_epub(run):
    run({"a.epub": in_epub(table())}, min_chars=0)
    assert Path("results/corpus.txt").read_text().strip() == f"Before.\n\n{TABLE_TEXT}\n\nAfter."


@pytest.mark.slow
def test_a_formula_that_ocr_misreads_is_left_out_and_flagged(run):
    (document,) = run({"a.pdf": pdf([on_a_page(formula())])}, min_chars=0).values()
    assert "1 picture (page 1) could not be read" in document.warnings[0]
    assert "FV" not in Path("results/corpus.txt").read_text()


@pytest.mark.slow
def test_ocr_reads_a_table_of_hundreds_of_cells(run):
    rows = [[str(1000 + 17 * row + 211 * column) for column in range(10)] for row in range(52)]
    cells = [
        Text(cell, 16 + 12 * row, 8 + 50 * column)
        for row, texts in enumerate(rows)
        for column, cell in enumerate(texts)
    ]
    run({"a.epub": in_epub(drawn(cells, 510, 650))}, min_chars=0)
    read = set(Path("results/corpus.txt").read_text().splitlines())
    assert sum(" | ".join(row) in read for row in rows) > 45
