"""Reading and checking the replies of a teacher that writes its own answers."""

import pytest

from shelftune.study.checks import Checker
from shelftune.study.passages import book_passages
from shelftune.study.replies import Statement, read_reply
from shelftune.study.teachers.prompt import CutOff
from shelftune.study.written import check_reply


def checker(text):
    (passage,) = book_passages([{"id": "a", "text": text}])
    assert passage.facts
    return Checker(passage)


MILL = checker(
    "# The Harrow Mill\n\nThe Harrow Mill was built in 1,804 by Edda Voss. It grinds twenty-five "
    "sacks of rye a day. Millers never work on Sundays. The Council of Lenn taxed the mill, and "
    "the millers refused to pay the tax."
)
CALLS = checker(
    "A covered call limits the upside of the stock, but it does not limit the loss. A put does "
    "not limit the upside. One contract covers 100 shares, so a call at 3 dollars "
    "costs 300 dollars."
)


@pytest.mark.parametrize(
    ("question", "answer", "fault"),
    [
        ("Who built the Harrow Mill?", "Edda Voss built the Harrow Mill in 1804.", None),
        ("Who erected the Harrow Mill?", "Its construction was the work of Edda Voss.", None),
        ("How much does the Harrow Mill grind?", "It gets through 25 sacks daily.", None),
        ("Did the millers of Harrow pay the tax?", "No, the millers did not pay it.", None),
        ("On which days do millers never work?", "Millers rest on Sundays.", None),
        ("What did the Council of Lenn do?", "The Council taxed the mill.", None),
        ("What did the Council do?", "The Council taxed the mill.", "does not stand alone"),
        ("When was it built?", "The mill was built in 1804.", "does not stand alone"),
        ("What did she build?", "Edda Voss built the mill.", "does not stand alone"),
        ("Who paid this tax in Lenn?", "The millers refused to pay.", "does not stand alone"),
        ("Who paid those taxes in Lenn?", "The millers refused to pay.", "does not stand alone"),
        ("What do those who work in Harrow do on Sundays?", "Millers rest.", None),
        ("What did they build in 1804?", "Edda Voss built the mill.", "does not stand alone"),
        ("When was it taxed by Lenn?", "The Council taxed the mill.", "does not stand alone"),
        ("When is it said that Edda Voss built the mill?", "In 1804.", None),
        ("Who owns the Harrow Mill?", "The passage does not say.", "does not stand alone"),
        ("Who built the Harrow Mill?", "Edda Marsh built it.", "name not in the passage"),
        ("When was the Harrow Mill built?", "It was built in 1904.", "number not in the passage"),
        ("Who built the Harrow Mill in 1904?", "Edda Voss did.", "number not in the passage"),
        ("Who built the Harrow Mill?", "A wealthy local family built it.", "not supported"),
        ("Who built the Harrow Mill?", "The Harrow Mill was built.", "does not answer"),
        ("When do millers work?", "Millers work on Sundays.", "changes the fact"),
        ("", "In 1804, Edda Voss put up the Harrow Mill.", None),
        ("", "Edda Voss built the Harrow Mill in 1804, and millers never work on Sundays.", None),
        ("", "Harrow Mill", "malformed"),
        ("", "In 1805, Edda Voss built the Harrow Mill.", "number not in the passage"),
        ("", "Edda Voss never built the Harrow Mill.", "changes the fact"),
        ("", "Water power shaped rural economies for centuries.", "not supported"),
    ],
)
def test_new_wording_is_kept_and_new_claims_are_not(question, answer, fault):
    assert MILL.fault(Statement(answer, question)) == fault


@pytest.mark.parametrize(
    ("answer", "is_true"),
    [
        ("A covered call limits the upside of the stock.", True),
        ("A covered call does not limit the loss.", True),
        ("A covered call limits the upside, and not the loss.", True),
        ("It limits the upside of the stock. It does not limit the loss.", True),
        ("A covered call does not limit the upside.", False),
        ("A covered call doesn't limit the upside of the stock.", False),
        ("A covered call limits the loss.", False),
        ("A put limits the upside.", False),
    ],
)
def test_an_answer_may_neither_add_nor_drop_a_negation(answer, is_true):
    question = "What does a put do?" if "put" in answer else "What does a covered call do?"
    assert CALLS.fault(Statement(answer, question)) == (None if is_true else "changes the fact")


@pytest.mark.parametrize(
    ("question", "answer", "is_true"),
    [
        ("What do 2 calls at 3 dollars cost?", "2 calls at 3 dollars cost 600 dollars.", True),
        ("What do 2 calls at 3 dollars cost?", "2 calls at 3 dollars cost 900 dollars.", False),
        ("What do 2 calls at 3 dollars cost?", "They cost 300 dollars.", False),
        ("What do two calls at 3 dollars cost?", "They cost 600 dollars.", True),
        ("How many shares do 4 contracts cover?", "They cover 400 shares.", True),
        ("How many shares do 4 contracts cover?", "They cover 500 shares.", False),
        ("What do 2 calls at $3 cost?", "They cost 2 × $3 × 100 shares = $600.", True),
        ("What does a call cost?", "A call costs 3 x 300 = 100 dollars.", False),
        ("", "2 calls at 3 dollars: 900 dollars.", False),
    ],
)
def test_arithmetic(question, answer, is_true):
    assert (CALLS.fault(Statement(answer, question)) is None) == is_true


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("石桥建于1820年。桥面用木板铺成。", "问：石桥建于哪一年？答：石桥建于1820年。"),
        ("रामपुर का किला 1820 में बनाया गया था।", "Q: रामपुर का किला कब बना? A: किला १८२० में बना।"),
        ("بنيت قلعة النهر في عام 1820.", "Q: متى بنيت قلعة النهر؟ A: بنيت القلعة في عام 1820."),
        (
            "Der Turm von Aue steht seit 1820.",
            "Frage: Seit wann steht der Turm? Antwort: Seit 1820.",
        ),
        (
            "Le pont de Vire date de 1820.",
            "Q : De quand date le pont de Vire ? R : Il date de 1820.",
        ),
    ],
)
def test_other_languages(text, reply):
    ((statement, fault),) = check_reply(reply, "aimed", checker(text))
    assert fault is None and reply.endswith(statement.text) and statement.question in reply
    wrong = reply.replace("1820", "1830").replace("१८२०", "१८३०")
    assert check_reply(wrong, "aimed", checker(text))[0][1] == "number not in the passage"


def test_a_german_negation_may_move_but_not_appear():
    tower = checker("Der Turm von Aue steht am Ufer. Seine Glocke läutet im Winter nicht.")
    assert tower.fault(Statement("Die Glocke läutet nicht im Winter.")) is None
    assert tower.fault(Statement("Der Turm von Aue steht nicht am Ufer.")) == "changes the fact"


def test_every_hindi_sentence_is_a_fact():
    text = "किले की दीवारें ऊँची हैं। राजा ने वहीं पानी की बावड़ी खुदवाई॥ मेले में लोग आते हैं।"
    assert len(book_passages([{"id": "a", "text": text}])[0].facts) == 3


@pytest.mark.parametrize(
    "answer",
    [
        "Lift the pawl.\nThen turn the crank.",
        "A miller needs:\n- a broom\n- a scoop",
        "1. Shut the sluice.\n2. Chain the wheel.",
        "Run this:\n\n```sh\nsluice --shut\n```",
        "Plan A: shut the sluice.",
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "Q: {}\nA: {}\n\n",
        "Q: {} A: {}\n",
        "1. **Question:** {}\n   **Answer:** {}\n\n",
        "**Q1: {}**\nA1: {}\n\n---\n",
        "2. {}\nAnswer: {}\n",
    ],
)
def test_an_answer_stays_whole_in_any_form(form, answer):
    pairs = [Statement(answer, "How is a mill stopped?"), Statement(answer, "What comes first?")]
    body = "".join(form.format(pair.question, pair.text) for pair in pairs)
    reply = f"Sure! Here are two questions:\n\n{body}\nLet me know if you need more."
    assert read_reply(reply, "question") == (pairs, [])


@pytest.mark.parametrize(
    "reply",
    [
        "Q: Who built it?\nA: Edda built it.\nQ: When?\nA: It was bui",
        "Q: Who built it?\nA: Edda built it.\nQ: Whe",
        CutOff("Q: Who built it?\nA: Edda built it.\nQ: How?\nA: 1. She dug the race."),
    ],
)
def test_a_last_answer_that_was_cut_off_is_dropped(reply):
    assert read_reply(reply, "question")[0] == [Statement("Edda built it.", "Who built it?")]


def test_lists_and_rewrites_lose_their_marks_and_their_mentions_of_the_passage():
    listed = "Facts:\n1. **Edda** built it.\n2. According to the passage, it grinds rye."
    prose = "# The mill\nEdda built it. The passage says that it grinds rye."
    expected = [Statement("Edda built it."), Statement("It grinds rye.")]
    assert read_reply(listed, "facts")[0] == read_reply(prose, "rewrite")[0] == expected
