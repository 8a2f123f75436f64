import random
from dataclasses import replace
from itertools import permutations

from extract.book_files import paragraphs, prose
from shelftune.extract import duplicates
from shelftune.extract.duplicates import Copy, find_duplicates
from shelftune.extract.shingles import wording_of


def copy(id, text, **quality):
    wording = wording_of(text)
    return Copy(id, wording.hashes, wording.variety, **quality)


def keepers(*copies):
    return {id: match.keeper for id, match in find_duplicates(copies).items()}


def test_the_best_format_is_kept_in_any_order():
    text = prose(1, 60)
    copies = [
        copy("pdf", text + prose(2, 3), rank=4),
        copy("epub", text),
        copy("txt", text.upper(), rank=3),
    ]
    for order in permutations(copies):
        assert keepers(*order) == {"pdf": "epub", "txt": "epub"}


def test_a_misread_or_noisy_copy_loses_to_a_clean_one_in_a_worse_format():
    text = prose(1, 60)
    misread = " ".join(f"{w}{at}" if at % 25 == 0 else w for at, w in enumerate(text.split()))
    clean = copy("clean", text, rank=4)
    assert keepers(copy("bad", misread), clean) == {"bad": "clean"}
    assert keepers(copy("bad", text, noise=0.01), clean) == {"bad": "clean"}


def test_a_chapter_gives_way_to_its_book_however_clean_it_is():
    chapter = copy("chapter", " ".join(paragraphs(1, 100)[40:50]))
    (match,) = find_duplicates([chapter, copy("book", prose(1, 100), rank=4)]).values()
    assert (match.keeper, match.part) == ("book", True)


def test_a_sequel_that_repeats_a_third_stays():
    assert keepers(copy("one", prose(1, 60)), copy("two", prose(1, 20) + prose(2, 40))) == {}


def test_short_books_under_one_long_licence_stay():
    licence = f"\nEnd of the Project Gutenberg EBook\n{prose(9, 50)}"
    assert keepers(copy("one", prose(1, 8) + licence), copy("two", prose(2, 8) + licence)) == {}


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
    monkeypatch.setattr(duplicates, "_shared", lambda *pair: compared.append(pair) or 0)
    assert keepers(*(copy(str(seed), prose(seed) + prose(0, 1)) for seed in range(1, 100))) == {}
    assert compared == []
