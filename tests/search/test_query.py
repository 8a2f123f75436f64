"""What is read from a question before any model runs."""

import pytest

from shelftune.search.abbreviations import defined, with_both_forms
from shelftune.search.follow_ups import context_of
from shelftune.search.prompt import short_excerpt
from shelftune.search.query import is_english, terms
from shelftune.search.versions import numbers_in, renumbered
from shelftune.text.sentences import split_sentences

BEFORE = "Who built the lighthouse?"


@pytest.mark.parametrize(
    ("question", "is_joined"),
    [
        ("In what year?", True),
        ("Can you give me an example?", True),
        ("Why?", True),
        ("Is it tall?", True),
        ("How much did she pay the masons?", True),
        ("What about the pier?", True),
        ("What was the cost?", True),
        ("Give me 3 examples", True),
        ("I don't understand", True),
        ("Explain like I'm five", True),
        ("Say it again as if I were a child.", True),
        ("Explain buoys like I am 5 years old", False),
        ("What is the capital of Peru?", False),
        ("Why is the sky blue?", False),
        ("Is there a ferry?", False),
        ("Who is in charge there?", True),
        ("There has been a storm?", False),
        ("Is it safe to sail at night?", False),
        ("Which is the boat that carries mail?", False),
        ("What is a buoy, and how is it moored?", False),
        ("What is work?", False),
        ("What is IT?", False),
        ("Hello, how are you?", False),
    ],
)
def test_only_a_follow_up_is_joined(question, is_joined):
    assert context_of(question, ["What is a tide?", BEFORE, "Thanks!"]) == [BEFORE] * is_joined


def test_a_chain_of_follow_ups_goes_back_to_its_subject():
    assert context_of("And when was that?", [BEFORE, "Why?"]) == [BEFORE, "Why?"]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is CAN?", ["can"]),
        ("Who can witness a will?", ["witness", "will"]),
        ('Define "will"', ["define", "will"]),
        ("will", ["will"]),
        ("Will the ferry sail?", ["ferry", "sail"]),
        ("WHAT IS A FERRY?", ["ferry"]),
    ],
)
def test_a_common_word_is_a_term_where_it_is_a_name(question, expected):
    assert terms(question) == expected


def test_an_abbreviation_reaches_both_forms():
    text = (
        "A put is out of the money (OTM) here. The Bureau of Tides (BT) agrees (mostly). "
        "See the NWO (night watch officer), or the harbour master (UK)."
    )
    forms = list(defined(text))
    assert [long for _, long in forms] == [
        "out of the money",
        "Bureau of Tides",
        "night watch officer",
    ]
    assert with_both_forms("Is an NWO paid?", forms) == "Is an NWO (night watch officer) paid?"
    assert with_both_forms("the bureau of tides", forms) == "the bureau of tides (BT)"
    assert with_both_forms("is an nwo paid", forms) == "is an nwo (night watch officer) paid"
    assert with_both_forms("is it up", [("IT", "inner tide")]) == "is it up"
    assert with_both_forms("BTW, a debt", forms) == "BTW, a debt"


@pytest.mark.parametrize(
    ("question", "earlier", "text", "agreement"),
    [
        ("How big is Tern 2.2?", "", "Tern OS 2.2 has 90 parts.", [1]),
        ("How big is Tern 2.2?", "", "Tern 2.0 has 70 parts, and Python 2.2.", [-1]),
        ("How big is tern 2.2?", "", "Tern 2.21 has 95 parts.", [-1]),
        ("And in 2.0?", "How big is Tern 2.2?", "Tern 2.2 has 90 parts.", [-1]),
        ("Give me 3 examples", "How big is Tern 2.2?", "Tern 2.2 has 90 parts.", [1]),
        ("Who made it?", "How big is Tern 2.2?", "Tern 2.2 is by Ana.", [1]),
        ("What was the catch in 1913?", "", "In 1912 it was 40 tons.", [-1]),
        ("What was the catch in 1913?", "", "It was 40 tons.", [0]),
        ("Do 2000 shares at 2.5 cost $1900?", "", "In 1912, at 2.0.", []),
    ],
)
def test_years_and_versions_are_compared(question, earlier, text, agreement):
    numbers = numbers_in(f"{renumbered([earlier], question)} {question}")
    assert [number.agrees(text) for number in numbers] == agreement


def test_a_follow_ups_number_replaces_the_earlier_one_down_a_chain():
    assert renumbered(["Who led in 1999?", "And in 2005?"], "Why?").count("2005") == 2


def test_a_german_ordinal_ends_no_sentence_and_an_english_number_does():
    sentences = ["Sie kam am 16. August an.", "Die 3. Fähre (9. März 1999) sank.", "I am 16."]
    sentences += ["She was 16.", "August 1993 was hot."]
    assert split_sentences(" ".join(sentences)) == sentences


def test_english_is_told_from_its_neighbours():
    assert is_english("Zoë runs the café in Málaga.")
    assert not is_english("De veerboot vertrekt elke ochtend om zeven uur naar het eiland.")


@pytest.mark.parametrize(
    ("following", "is_shown"), [("Vega measures fear.", False), ("It grows near expiry.", True)]
)
@pytest.mark.parametrize(
    "question", ["What does theta measure?", "Explain theta", "What does theta mean for a buyer?"]
)
def test_a_definition_is_not_shown_with_the_next_one(question, following, is_shown):
    quote = "Theta measures the daily loss."
    shown = short_excerpt(f"{quote} {following}", (0, len(quote)), question)
    assert (following in shown) == is_shown
