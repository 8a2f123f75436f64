import random
from itertools import permutations

import pytest

from extract.book_files import paragraphs, prose, sentences
from shelftune.extract.book import Block, Book
from shelftune.extract.manifest import Document
from shelftune.extract.shelf import duplicates
from shelftune.extract.shelf.duplicates import Copy, mark_duplicates

GUTENBERG_END = "*** END OF THE PROJECT GUTENBERG EBOOK ***"


def copy(id, text, format="epub", scanned=False):
    blocks = [Block(part, "table" if "|" in part else "paragraph") for part in text.split("\n\n")]
    entry = Document(id, "kept", id, format=format)
    return Copy(entry, lambda: Book("", blocks=list(blocks), ocr_pages=int(scanned)))


def keepers(*copies):
    mark_duplicates(copies)
    return {each.entry.id: each.entry.duplicate_of for each in copies if each.entry.duplicate_of}


def misread(text):
    """Every 25th word has a wrong letter."""
    words = enumerate(text.split(" "))
    return " ".join(f"{w[:-1]}x" if at % 25 == 9 and w.isalpha() else w for at, w in words)


def amid(text):
    return f"{prose(1, 30)}\n\n{text}\n\n{prose(2, 30)}"


def test_the_best_format_is_kept_in_any_order():
    text = prose(1, 60)
    copies = [
        copy("pdf", f"{text}\n\n{GUTENBERG_END}\n\n{prose(2, 3)}", "pdf"),
        copy("epub", text),
        copy("txt", text.upper(), "text"),
    ]
    for order in permutations(copies):
        assert keepers(*order) == {"pdf": "epub", "txt": "epub"}


def test_a_misread_or_noisy_copy_loses_to_a_clean_one_in_a_worse_format():
    text = prose(1, 60)
    clean = copy("clean", text, "pdf")
    assert keepers(copy("bad", misread(text)), clean) == {"bad": "clean"}
    assert keepers(copy("bad", text.replace(". ", ".\ufffd ", 30)), clean) == {"bad": "clean"}


def test_a_chapter_gives_way_to_its_book_however_clean_it_is():
    chapter = copy("chapter", " ".join(paragraphs(1, 100)[40:50]))
    assert keepers(chapter, copy("book", prose(1, 100), "pdf")) == {"chapter": "book"}
    assert "a part" in chapter.entry.reason


def test_most_of_a_book_does_not_beat_all_of_it():
    most, whole = copy("most", prose(1, 88), "markdown"), copy("whole", prose(1, 100), "text")
    assert keepers(most, whole) == {"most": "whole"}


def test_overlapping_parts_both_stay_and_the_overlap_is_told():
    texts = paragraphs(1, 60)
    first, last = "\n\n".join(texts[:50]), "\n\n".join(texts[10:])
    later = copy("last", last, "text")
    assert keepers(copy("first", first), later) == {}
    assert later.entry.overlaps == ["first"]
    assert "80% of its body" in later.entry.notes[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The crossing costs 17 crowns.", "The crossing costs 19 crowns."),
        ("The crossing costs 13 crowns.", "The crossing costs 18 crowns."),
        ("The holder should exercise it.", "The holder should never exercise it."),
        ("The holder should not exercise it.", "The holder should exercise it."),
        ("The holder can exercise it.", "The holder can't exercise it."),
        ("The holder should buy it.", "The holder should sell it."),
        ("The holder may sell it.", "The holder may only sell it."),
        ("Hull | 4\nDover | 5\nCork | 6", "Hull | 7\nDover | 8\nCork | 9"),
        ("Hull | 4\nDover | 5", "Hull | 4\nWhitby | 27\nDover | 5"),
        ("Tides", "Tides\n\nSpring tides: twice a month\n\nNeap tides: between"),
        ("Tides", f"Tides\n\n{sentences(3, 1)[0]}"),
    ],
)
def test_one_correction_or_addition_keeps_an_edition(old, new):
    assert keepers(copy("old", amid(old)), copy("new", amid(new), "text")) == {}


def test_several_corrections_are_not_taken_for_misspellings():
    def edition(word):
        return " ".join(
            f"{prose(n, 4)} Rates {word} here. We increase or decrease." for n in range(4)
        )

    assert keepers(copy("old", edition("increase")), copy("new", edition("decrease"))) == {}


def test_a_corrected_price_is_seen_among_misread_words():
    old, new = (
        amid(f"The crossing to the island costs {n} crowns for each cart.") for n in (17, 19)
    )
    assert keepers(copy("old", old), copy("new", misread(new), "text")) == {}


def test_a_changed_word_keeps_an_edition_that_has_misspellings_too():
    old, new = (amid(f"The holder should {verb} it at once.") for verb in ("buy", "sell"))
    assert keepers(copy("old", old), copy("new", misread(new), "text")) == {}


def test_a_word_that_is_changed_throughout_is_not_many_misspellings():
    def edition(word):
        return " ".join(f"{prose(n, 4)} Then we add the {word} to the soil." for n in range(4))

    assert keepers(copy("old", edition("nitrate")), copy("new", edition("nitrite"))) == {}


@pytest.mark.parametrize(
    ("old", "new", "scanned"),
    [("13", "18", False), ("150", "15", False), ("less", "loss", False), ("buy", "sell", True)],
)
def test_a_change_that_may_be_a_slip_survives_in_the_one_kept_copy(old, new, scanned):
    """The second copy is misread throughout, and only its changed sentence is added."""
    first, second = (f"At a loss, we write down {word} for each cart there." for word in (old, new))
    kept = copy("old", amid(first))
    retyped = "\n\n".join([misread(prose(1, 30)), second, misread(prose(2, 30))])
    assert keepers(kept, copy("new", retyped, "text", scanned)) == {"new": "old"}
    text = "\n\n".join(block.text for block in kept.with_variants().blocks)
    assert text == amid(f"{first}\n\n[Another copy reads: {second}]")


def test_a_number_is_seen_beside_a_word_that_is_spelt_another_way():
    kept = copy("old", amid("The output of the mines has sunk to 60 percent of that in the war."))
    revised = misread(prose(1, 30)) + "\n\n" + "The output of the mines has sunk to 70 per cent"
    keepers(kept, copy("new", f"{revised} of that in the war.\n\n{prose(2, 30)}", "text"))
    assert any("70 per cent" in block.text for block in kept.with_variants().blocks)


@pytest.mark.parametrize(
    "new", ["Am Montag fährt die Fähre nur nach Dover, Calais und Hull.", "Hull und Dover."]
)
def test_a_few_added_words_of_german_survive(new):
    old = "Am Montag fährt die Fähre nach Dover, Calais und Hull."
    revised = new if "Fähre" in new else f"{old} {new}"
    kept = copy("old", amid(old))
    assert keepers(kept, copy("new", amid(revised), "pdf", scanned=True)) == {"new": "old"}
    assert any(new in block.text for block in kept.with_variants().blocks)


def test_changed_chinese_characters_survive():
    chance = random.Random(0)
    clauses = ("".join(chr(0x4E00 + chance.randrange(500)) for _ in range(30)) for _ in range(99))
    text = "。\n\n".join(clauses)
    revised = f"{text[:505]}涨{text[506:1505]}跌{text[1506:2495]}税{text[2496:]}"
    kept = copy("old", text)
    assert keepers(kept, copy("new", revised, "pdf", scanned=True)) == {"new": "old"}
    assert set("涨跌税") <= {*"".join(block.text for block in kept.with_variants().blocks)}


def test_a_duplicate_names_the_edition_that_it_agrees_with():
    old, new = (amid(f"The crossing costs {n} crowns for each cart.") for n in (17, 19))
    editions = copy("old", old), copy("new", new)
    pdfs = copy("old.pdf", f"{old}!", "pdf"), copy("new.pdf", f"{new}!", "pdf")
    assert keepers(*editions, *pdfs) == {"old.pdf": "old", "new.pdf": "new"}


@pytest.mark.parametrize(
    ("text", "retyped"),
    [
        ("It is due.[14] Pay it by June.", "It is due.2 Pay it by June."),
        ("See Section 10.2 for the rest.", "See Section 22.2 for the rest."),
        ("A well-known sum of 1,000 is due.", "A wellknown surn of 1000 is duc."),
        ("Hull | 4\nDover | 5\nCork | 6", "Hull Dover Cork | 4 5 6"),
    ],
)
def test_another_layout_adds_nothing(text, retyped):
    assert keepers(copy("a", amid(text)), copy("b", amid(retyped), "text")) == {"b": "a"}


def test_an_abridgement_adds_nothing():
    kept = [text for at, text in enumerate(sentences(1, 240)) if at % 5 < 3]
    whole = copy("whole", prose(1, 60), "pdf")
    assert keepers(copy("short", " ".join(kept)), whole) == {"short": "whole"}
    assert not whole.variants


def test_a_sequel_that_repeats_a_third_stays():
    assert keepers(copy("one", prose(1, 60)), copy("two", prose(1, 20) + prose(2, 40))) == {}


def test_short_books_under_one_long_licence_stay():
    licence = f"\n\n{GUTENBERG_END}\n\n{prose(9, 50)}"
    copies = [copy("one", prose(1, 8) + licence), copy("two", prose(2, 8) + licence)]
    assert keepers(*copies) == {}
    assert not any(each.entry.overlaps for each in copies)


def test_chinese_is_compared_by_characters():
    chance = random.Random(0)
    one, two = ("".join(chr(0x4E00 + chance.randrange(500)) for _ in range(3000)) for _ in "12")
    wrapped = "\n".join(one[at : at + 31] for at in range(0, len(one), 31))
    assert keepers(copy("one", one), copy("wrapped", wrapped, "text"), copy("two", two)) == {
        "wrapped": "one"
    }


def test_more_copies_than_the_index_lists_are_all_found():
    copies = [copy(str(at), prose(1) + "!" * at) for at in range(40)]
    assert len(keepers(*copies)) == 39


def test_unrelated_books_are_never_compared(monkeypatch):
    compared = []
    monkeypatch.setattr(duplicates, "BookText", compared.append)
    assert keepers(*(copy(str(seed), prose(seed) + prose(0, 1)) for seed in range(1, 100))) == {}
    assert compared == []
