import pytest

from extract.book_files import epub, epub_members, paragraphs, xhtml, zipped
from shelftune.extract.source import Unreadable

CHAPTERS = {
    "z.xhtml": '<section epub:type="z3998:preface"><p>Why.</p></section>',
    "a b.xhtml": '<h1>Tides</h1><p>High.</p><h2 id="low">Ebb</h2><p role="doc-epigraph">Low.</p>',
}
TEXTS = ["Why.", "Tides", "High.", "Ebb", "Low."]
NAVIGATION = {
    '<item id="n" href="nav/toc.xhtml" media-type="application/xhtml+xml" properties="nav"/>': {
        "OPS/nav/toc.xhtml": xhtml(
            '<nav epub:type="toc"><ol><li><a href="../a%20b.xhtml">One</a><ol>'
            '<li><a href="../a%20b.xhtml#low">Two</a></li></ol></li></ol></nav>'
        )
    },
    '<item id="n" href="toc.ncx" media-type="application/x-dtbncx+xml"/>': {
        "OPS/toc.ncx": "<ncx><navMap><navPoint><navLabel><text>One</text></navLabel>"
        '<content src="a%20b.xhtml"/><navPoint><navLabel><text>Two</text></navLabel>'
        '<content src="a%20b.xhtml#low"/></navPoint></navPoint></navMap></ncx>'
    },
}


def texts(book):
    return [block.text for block in book.blocks]


@pytest.mark.parametrize("item", NAVIGATION, ids=["EPUB 3", "EPUB 2"])
def test_spine_order_outline_and_semantics(read, item):
    book = read("a.epub", zipped(epub_members(CHAPTERS, item) | NAVIGATION[item]))
    assert book.title == "Tides"
    assert [(block.text, block.outline, block.semantics) for block in book.blocks] == [
        ("Why.", (), ("preface",)),
        ("Tides", ("One",), ()),
        ("High.", ("One",), ()),
        ("Ebb", ("One", "Two"), ()),
        ("Low.", ("One", "Two"), ("epigraph",)),
    ]


def test_a_guide_entry_does_not_label_the_whole_book_in_its_file(read):
    chapters = {"all.xhtml": '<h2 id="c">Contents</h2><p>Tides</p><h2>Tides</h2><p>High.</p>'}
    members = epub_members(chapters, guide='<reference type="toc" href="all.xhtml#c"/>')
    blocks = read("a.epub", zipped(members)).blocks
    assert [block.semantics for block in blocks] == [("toc",), ("toc",), (), ()]


def test_lost_images_and_wrong_letter_case_are_tolerated(read):
    members = epub_members(CHAPTERS, '<item id="i" href="gone.png" media-type="image/png"/>')
    members["OPS/Z.XHTML"] = members.pop("OPS/z.xhtml")
    del members["META-INF/container.xml"]
    book = read("a.epub", zipped(members))
    assert (texts(book), book.notes) == (TEXTS, [])


def test_a_lost_chapter_is_reported(read):
    members = epub_members(CHAPTERS)
    del members["OPS/z.xhtml"]
    book = read("a.epub", zipped(members))
    assert texts(book) == TEXTS[1:]
    assert "z.xhtml" in book.notes[0]


def test_without_a_package_pages_come_in_natural_order(read):
    members = epub_members({"10.xhtml": "<p>Ten.</p>", "9.xhtml": "<p>Nine.</p>"})
    assert texts(read("a.epub", zipped(members | {"OPS/book.opf": "rubbish"}))) == ["Nine.", "Ten."]


def test_encrypted_fonts_are_not_drm_but_encrypted_chapters_are(read):
    def locked(name):
        listing = f'<encryption><enc:CipherReference URI="{name}"/></encryption>'
        return zipped(epub_members(CHAPTERS) | {"META-INF/encryption.xml": listing})

    assert texts(read("a.epub", locked("OPS/font.otf"))) == TEXTS
    with pytest.raises(Unreadable, match="DRM"):
        read("a.epub", locked("OPS/a%20b.xhtml"))


def test_no_entity_is_fetched(read, tmp_path):
    (tmp_path / "private").write_text("PRIVATE")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    members = epub_members({"a.xhtml": ""})
    members["OPS/book.opf"] = doctype + members["OPS/book.opf"].replace("Tides", "Tides &e;")
    members["OPS/a.xhtml"] = f"{doctype}<html><body><p>Text &e;</p></body></html>"
    book = read("a.epub", zipped(members))
    assert "Text" in repr(book)
    assert "PRIVATE" not in repr(book)


def test_limits_on_unpacked_size(read):
    swollen = epub([" " * 20_000_000])
    with pytest.raises(Unreadable, match=r"extract\.max_unpacked_mb"):
        read("a.epub", swollen, max_unpacked_mb=10)
    with pytest.raises(Unreadable, match="times its packed size"):
        read("a.epub", swollen)


def test_a_truncated_file_is_named(read):
    with pytest.raises(Unreadable, match="cut short"):
        read("a.epub", epub(paragraphs(1))[:-200])


def test_headings_are_found_where_the_markup_has_none(read):
    book = read("a.epub", epub(["Preface", *paragraphs(1, 1), "CHAPTER I", "He said so.", "Yes."]))
    assert [block.text for block in book.blocks if block.level] == ["Preface", "CHAPTER I"]
