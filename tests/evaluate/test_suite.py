from shelftune.evaluate.questions import Question
from shelftune.evaluate.suite import choose_questions, warnings
from shelftune.files import write_jsonl


def generated(path, numbers):
    rows = ({"question": f"Q{n}?", "answers": ["a"], "source": "S.", "row": "r"} for n in numbers)
    write_jsonl(path, rows)
    return path


def test_generated_questions_are_sampled_steadily(tmp_path):
    origin, sample = choose_questions(None, generated(tmp_path / "a", range(200)))
    assert (origin, len(sample), sample[0].source, sample[0].row) == ("generated", 40, "S.", "r")
    _, grown = choose_questions(None, generated(tmp_path / "b", reversed(range(203))))
    assert len(set(sample) & set(grown)) >= 37


def test_the_users_questions_come_first_and_whole(tmp_path):
    own, held_out = generated(tmp_path / "own", range(50)), generated(tmp_path / "none", [])
    origin, questions = choose_questions(str(own), held_out)
    assert (origin, len(questions)) == ("file", 50)
    assert choose_questions(None, held_out) == ("none", [])


def test_warnings():
    questions = [
        Question("Who is Ann?", ("a trader",), "source"),
        Question("Where is Skerrow?", ("north",), "source"),
        Question("Who is An?", ("nobody",)),
        Question("Is it red or blue?", ("red",), "source"),
    ]
    rows = [
        {"messages": [{"role": "user", "content": "who is Ann"}, {"role": "assistant"}]},
        {"text": "Q: Where is  Skerrow? A: North."},
    ]
    studied, absent, echoed = warnings(questions, rows)
    assert studied.endswith('(2 of 4 questions): "Who is Ann?", "Where is Skerrow?"')
    assert absent.endswith('(1 of 4 questions): "Who is An?"')
    assert echoed.endswith('(1 of 4 questions): "Is it red or blue?"')
