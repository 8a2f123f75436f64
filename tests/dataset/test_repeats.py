import random
import textwrap

import pytest

from dataset.shelves import prose
from shelftune.dataset.repeats import Repeats


def marks(first, second):
    repeats = Repeats()
    assert not any(repeats.mark(first))
    return repeats.mark(second)


def chinese(seed):
    letters = random.Random(seed)
    return "。".join(
        "".join(chr(letters.randrange(0x4E00, 0x5200)) for _ in range(20)) for _ in "abcdef"
    )


@pytest.mark.parametrize(
    "retype",
    [
        str,
        str.upper,
        lambda text: textwrap.fill(text, 40),
        lambda text: text.replace("orchard", "or- chard").replace(".", ".”"),
        lambda text: text.replace(" the ", " a ", 1),
    ],
)
def test_a_paragraph_of_an_earlier_book_is_found_however_it_is_typed(retype):
    shared = prose("shared", 12)
    found = marks([prose(1), shared], [prose(2), retype(shared), prose(3)])
    assert found == [False, True, False]


def test_paragraph_breaks_may_differ():
    halves = [prose(1), prose(2)]
    assert marks(halves, [" ".join(halves)]) == [True]
    assert marks([" ".join(halves)], halves) == [True, True]


def test_chinese_needs_no_spaces():
    assert marks([chinese(1), chinese(2)], [chinese(3), chinese(1).replace("。", "，")]) == [
        False,
        True,
    ]


def test_a_changed_figure_is_a_new_fact():
    rule = prose(1, 12) + " The limit is {} contracts."
    assert marks([rule.format(45)], [rule.format(60)]) == [False]


def test_a_short_phrase_may_come_again():
    phrase = "The proof is left to the reader, who should draw the payoff diagram first."
    assert marks([phrase, prose(1)], [prose(2), phrase, prose(3), phrase]) == [False] * 4


def test_within_a_book_only_exact_repeats_go():
    text = prose(1, 12)
    assert Repeats().mark([f"Calls. {text}", f"Puts. {text}", f"Calls. {text}"]) == [
        False,
        False,
        True,
    ]


def test_the_first_of_many_books_is_still_known():
    repeats = Repeats()
    assert not any(any(repeats.mark([prose(number)])) for number in range(300))
    assert repeats.mark([prose(0), prose("new"), prose(299)]) == [True, False, True]


@pytest.mark.parametrize("paragraphs", [[], ["..."], ["a"], ["1" * 32, "!"]])
def test_next_to_no_text(paragraphs):
    assert Repeats().mark(paragraphs) == [False] * len(paragraphs)
