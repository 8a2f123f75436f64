import random
from dataclasses import replace
from itertools import permutations

import pytest

from extract.book_files import paragraphs, prose, sentences
from shelftune.extract.book import Block
from shelftune.extract.shelf import duplicates
from shelftune.extract.shelf.duplicates import Copy, compare_copies, hashes_of, variety_of

GUTENBERG_END = "*** END OF THE PROJECT GUTENBERG EBOOK ***"


def copy(id, text, **quality):
    blocks = [Block(part, "table" if "|" in part else "paragraph") for part in text.split("\n\n")]
    return Copy(id, hashes_of(text), lambda: blocks, variety_of(text), **quality)


def keepers(*copies):
    return {id: match.id for id, match in compare_copies(copies)[0].items()}


def misread(text):
    """Every 25th word has a wrong letter."""
    words = enumerate(text.split(" "))
    return " ".join(f"{w[:-1]}x" if at % 25 == 9 and w.isalpha() else w for at, w in words)


def amid(text):
    return f"{prose(1, 30)}\n\n{text}\n\n{prose(2, 30)}"


def test_the_best_format_is_kept_in_any_order():
    text = prose(1, 60)
    copies = [
        copy("pdf", f"{text}\n\n{GUTENBERG_END}\n\n{prose(2, 3)}", rank=4),
        copy("epub", text),
        copy("txt", text.upper(), rank=3),
    ]
    for order in permutations(copies):
        assert keepers(*order) == {"pdf": "epub", "txt": "epub"}


def test_a_misread_or_noisy_copy_loses_to_a_clean_one_in_a_worse_format():
    text = prose(1, 60)
    clean = copy("clean", text, rank=4)
    assert keepers(copy("bad", misread(text)), clean) == {"bad": "clean"}
    assert keepers(copy("bad", text, noise=0.01), clean) == {"bad": "clean"}


def test_a_chapter_gives_way_to_its_book_however_clean_it_is():
    chapter = copy("chapter", " ".join(paragraphs(1, 100)[40:50]))
    (match,) = compare_copies([chapter, copy("book", prose(1, 100), rank=4)])[0].values()
    assert (match.id, match.part) == ("book", True)


def test_most_of_a_book_does_not_beat_all_of_it():
    most, whole = copy("most", prose(1, 88), rank=1), copy("whole", prose(1, 100), rank=3)
    assert keepers(most, whole) == {"most": "whole"}


def test_overlapping_parts_both_stay_and_the_overlap_is_told():
    texts = paragraphs(1, 60)
    first, last = "\n\n".join(texts[:50]), "\n\n".join(texts[10:])
    found, overlaps = compare_copies([copy("first", first), copy("last", last, rank=3)])
    (overlap,) = overlaps["last"]
    assert (found, overlap.id, round(overlap.shared, 1)) == ({}, "first", 0.8)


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
    assert keepers(copy("old", amid(old)), copy("new", amid(new), rank=3)) == {}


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
    assert keepers(copy("old", old), copy("new", misread(new), rank=3)) == {}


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
    assert keepers(copy("a", amid(text)), copy("b", amid(retyped), rank=3)) == {"b": "a"}


def test_a_sequel_that_repeats_a_third_stays():
    assert keepers(copy("one", prose(1, 60)), copy("two", prose(1, 20) + prose(2, 40))) == {}


def test_short_books_under_one_long_licence_stay():
    licence = f"\n\n{GUTENBERG_END}\n\n{prose(9, 50)}"
    copies = [copy("one", prose(1, 8) + licence), copy("two", prose(2, 8) + licence)]
    assert compare_copies(copies) == ({}, {"one": [], "two": []})


def test_chinese_is_compared_by_characters():
    chance = random.Random(0)
    one, two = ("".join(chr(0x4E00 + chance.randrange(500)) for _ in range(3000)) for _ in "12")
    wrapped = "\n".join(one[at : at + 31] for at in range(0, len(one), 31))
    assert keepers(copy("one", one), copy("wrapped", wrapped, rank=3), copy("two", two)) == {
        "wrapped": "one"
    }


def test_more_copies_than_the_index_lists_are_all_found():
    original = copy("", prose(1))
    assert len(keepers(*(replace(original, id=str(at)) for at in range(100)))) == 99


def test_unrelated_books_are_never_compared(monkeypatch):
    compared = []
    monkeypatch.setattr(duplicates, "BookText", compared.append)
    assert keepers(*(copy(str(seed), prose(seed) + prose(0, 1)) for seed in range(1, 100))) == {}
    assert compared == []
