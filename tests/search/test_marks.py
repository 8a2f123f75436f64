from random import Random

import pytest

from shelftune.search.marks import Marks, without_marks

BOOK = "The reserve was small.[7] The rate lies within [1, 5] in most years."
CASES = [
    ("It was 1887 [1]. It fell [2][3].", None),
    ("It was 1887 [4].", "It was 1887."),
    ("It was so [0] then", "It was so then"),
    ("It was so.[9] Next [9][2], [12].", "It was so. Next [2]."),
    ("It was so [1, 2] and so [2-3].", None),
    ("It was so [1, 9] and so [8, 9].", "It was so [1] and so."),
    ("By Brandvold[9] in 1887[8].", "By Brandvold in 1887."),
    ("Use a[3], a[7], prices[9], m[1][8], f(x)[5] or g([6]).", None),
    ("Set x = [9], or `y + [9]`.", None),
    ("```python\nreturn [9]\n```\nThat is all [9].", "```python\nreturn [9]\n```\nThat is all."),
    ("Code:\n\n    return [9]\n    - a point [9]", "Code:\n\n    return [9]\n    - a point"),
    ("The interval [4, 6], [0, 1] and the list: [1, 2, 30]", None),
    ("In [1913] he wrote [sic] this [", None),
    ('He says "The reserve was small.[7]" [7]', 'He says "The reserve was small.[7]"'),
    ("It stays within [1, 5] [1].", None),
    ("Ends in spaces  ", None),
]


@pytest.mark.parametrize(("reply", "expected"), CASES)
def test_only_a_mark_that_names_no_source_goes_however_the_stream_is_cut(reply, expected):
    rng = Random(0)
    for longest in (1, 2, 3, 5, 8, 999):
        marks, rest, pieces = Marks(3, BOOK), reply, []
        while rest:
            size = rng.randint(1, longest)
            pieces, rest = pieces + marks.feed(rest[:size]), rest[size:]
        pieces += marks.feed("", last=True)
        assert "".join(piece.text for piece in pieces) == (expected or reply)


def test_marks_are_told_from_code_and_from_a_books_footnotes():
    reply = "a[1] is first [2]. `[3]` The reserve was small.[7] Lend freely[1]."
    pieces = Marks(8, BOOK).feed(reply, last=True)
    assert [piece.text for piece in pieces if piece.is_mark] == ["[2]", "[1]"]


def test_without_sources_a_mark_goes_and_a_list_stays():
    assert without_marks("They read [1, 2, 3].", 0) == "They read [1, 2, 3]."
    assert without_marks("It was 1887 [1].", 0) == "It was 1887."
    assert without_marks("It was 1887 [1][2], in a[1].", 3) == "It was 1887, in a[1]."
