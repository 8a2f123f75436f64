import random
import textwrap

import pytest

from dataset.shelves import prose
from shelftune.select.repeats import find_repeats


def marks(first, second):
    found = find_repeats(first + second)
    assert not any(found[: len(first)])
    return found[len(first) :]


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
        lambda text: text.replace("m", "rn", 2).replace("l", "1", 2).replace("the", "tbc", 1),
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The limit is 45 lots.", "The limit is 60 lots."),
        ("The limit is 45 lots.", "The limit is 4.5 lots."),
        ("The delta is 45.", "The delta is -45."),
        ("The limit is 45.", "The limit is 4."),
        ("It costs $45.", "It costs £45."),
        ("You should exercise it.", "You should never exercise it."),
        ("Never exercise it.", "Exercise it."),
        ("Exercise it, unless it pays.", "Exercise it."),
        ("Buy the call.", "Buy the put."),
        ("Add the nitrate.", "Add the nitrite."),
    ],
)
def test_a_paragraph_that_says_something_else_is_no_repeat(old, new):
    text = prose(1, 12)
    assert marks([f"{old} {text}"], [f"{new} {text}"]) == [False]
    assert marks([f"{text} {old}"], [f"{text} {new}"]) == [False]


def test_a_short_corrected_paragraph_stays_amid_repeats():
    first, second = ([prose(1), "Fares", f"It costs {n}.", "Loads", prose(2)] for n in (17, 19))
    assert marks(first, second) == [True, True, False, True, True]


def test_a_short_phrase_may_come_again():
    phrase = "The proof is left to the reader, who should draw the payoff diagram first."
    assert marks([phrase, prose(1)], [prose(2), phrase, prose(3), phrase]) == [False] * 4


def test_listings_that_differ_in_a_sign_both_stay():
    listings = [f"```\n{prose(1)}\nx = a{sign}b\n```" for sign in "*-*"]
    assert find_repeats(listings) == [False, False, True]


def test_the_first_of_many_paragraphs_is_still_known():
    assert marks([*map(prose, range(300))], [prose(0), prose("new"), prose(299)]) == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("paragraphs", [[], ["..."], ["a"], ["1" * 32, "!"]])
def test_next_to_no_text(paragraphs):
    assert find_repeats(paragraphs) == [False] * len(paragraphs)
