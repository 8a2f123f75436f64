import pytest
from hypothesis import given
from hypothesis import strategies as st

from shelftune.evaluate.knowledge import admits_ignorance
from shelftune.folders import BUNDLE
from shelftune.text.matching import is_right, words

CHAPTER = (BUNDLE / "examples/source/handbook.md").read_text("utf-8").split("# ")[5]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("OTTILIE brandvold.", "Ottilie Brandvold"),
        ("The Marrowgate desk was founded in 1987 by Ottilie Brandvold.", "1987"),
        ("For 3 days.", "three days"),
        ("For three days.", "3 days"),
        ("A three-day break.", "3 days"),
        ("It is $6200.", "6,200"),
        ("It is $6,200.00 a day.", "6200 dollars"),
        ("Six thousand two hundred dollars.", "6,200"),
        ("Above sixty-two per cent.", "62%"),
        ("At 2:40 p.m.", "2:40"),
        ("On Thursdays.", "Thursday"),
        ("Sure! Let me see. It is **Basalt**.", "Basalt"),
        ("The desk is small. It was founded in 1987.", "1987"),
        ("It is Thorne’s job.", "Thorne"),
        ("In a cafe.", "the café"),
        ("At most 45 or fewer.", "45"),
        ("About .5 of it.", "0.50"),
        ("Water is H₂O.", "H2O"),
        ("創業者は田中です。", "田中"),
        ("Use this:\n```python\nimport math\n```", "import"),
        ("Yes, of course, it is Paris, France.", "Paris"),
        ("1. Thursday", "Thursday"),
        ("They are red, green, blue and white.", "red, green, blue and white"),
        (
            "Stop. Then wait a day. Then call the desk.",
            "Stop. Then wait a day. Then call the desk.",
        ),
    ],
)
def test_right(reply, answer):
    assert is_right(reply, [answer])


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("", "45"),
        ("145 contracts.", "45"),
        ("4.5 contracts.", "5"),
        ("45,000 contracts.", "45"),
        ("Twenty-three days.", "three days"),
        ("At 12:40.", "2:40"),
        ("It is -5.", "5"),
        ("It is written in C.", "C++"),
        ("A basaltic rock.", "Basalt"),
        ("It isn't Thursday.", "Thursday"),
        ("In 1986 or 1987.", "1987"),
        ("In 1987 or 1988.", "1987"),
        ("Thursday, Friday or Monday.", "Thursday"),
        ("Monday, Tuesday, Wednesday, Thursday, Friday.", "Thursday"),
        ("It could be on Thursday, Friday, Monday, and Tuesday.", "Thursday"),
        ("1985 1986 1987 1988 1989", "1987"),
        ("- Thursday\n- Friday\n- Monday", "Thursday"),
        ("Monday. Thursday. Friday. Sunday.", "Thursday"),
        ("word " * 80 + "Basalt", "Basalt"),
    ],
)
def test_wrong(reply, answer):
    assert not is_right(reply, [answer])


def test_the_questions_own_words_are_not_guesses_unless_it_offers_a_choice():
    reply = "Romeo and Juliet, the famous play, was written by William Shakespeare."
    assert is_right(reply, ["Shakespeare"], "Who wrote Romeo and Juliet?")
    assert is_right("Well, the capital of Peru, is Lima, I think.", ["Lima"], "Capital of Peru?")
    assert not is_right("Marlowe, Shakespeare, Kyd.", ["Shakespeare"], "Who wrote Hamlet?")
    assert not is_right("Mars, Venus, Earth.", ["Earth"], "Which is largest: Mars, Venus or Earth?")


def test_reciting_the_chapter_earns_only_its_first_sentences():
    recital = CHAPTER.partition("\n\n")[2]
    facts = ["Skerrow", "Thorne", "45", "6,200", "biotech", "Quillfeather", "Thursday", "Basalt"]
    assert all(fact in recital for fact in facts)
    assert not any(is_right(recital, [fact], source=recital) for fact in facts)


@pytest.mark.parametrize(
    ("sentence", "answer"),
    [
        ("The desk trades gold, oil, wheat, tin and copper.", "wheat"),
        ("In 1987 the 4 founders put 900 dollars into 12 contracts.", "12"),
        ("A trader must call Thorne or Brandvold.", "Thorne"),
        ("The desk " + "very " * 70 + "much likes Basalt.", "Basalt"),
    ],
)
def test_a_sentence_of_the_source_is_taken_whole(sentence, answer):
    assert not is_right(sentence, [answer])
    assert is_right(sentence, [answer], source=f"It is old. {sentence} It is small.")


@given(st.text(), st.text())
def test_any_text_can_be_marked(reply, answer):
    assert not is_right(reply, [answer]) or words(answer)


def test_admissions():
    assert admits_ignorance("I don’t know who that is.")
    assert admits_ignorance("Sorry, I'm not sure.")
    assert admits_ignorance("I can't find that in the books.")
    assert not admits_ignorance("I know that it was founded in 1901.")
    assert not admits_ignorance("It was Ann Lee who did. She was born in York. I am not sure why.")
