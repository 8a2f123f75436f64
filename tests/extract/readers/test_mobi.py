import pytest

from extract.book_files import mobi, paragraphs, tagged
from shelftune.extract.source import Unreadable

HTML = f"<html><head></head><body><h1>Marée</h1>{tagged(paragraphs(1, 30))}</body></html>"


def test_text_and_title(read):
    book = read("a.mobi", mobi(HTML))
    assert (book.title, book.notes) == ("Tides", [])
    assert [block.text for block in book.blocks] == ["Marée", *paragraphs(1, 30)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(mobi(HTML, encryption=2), "DRM"), (mobi(HTML)[:3000], "cut short")],
    ids=["locked", "cut"],
)
def test_the_cause_is_named(read, content, cause):
    with pytest.raises(Unreadable, match=cause):
        read("a.azw3", content)
