from shelftune.evaluate.questions import Question
from shelftune.evaluate.run import _scores
from shelftune.evaluate.suite import choose_questions, unstudied_questions, warnings
from shelftune.evaluate.trials import Trial
from shelftune.runtime.files import write_jsonl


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


def test_generated_questions_come_from_the_whole_shelf_and_are_scored_apart(tmp_path):
    entries = [{"question": f"Studied {n}?", "answers": ["a"]} for n in range(60)]
    entries += [{"question": f"Other {n}?", "answers": ["a"], "studied": False} for n in range(30)]
    write_jsonl(tmp_path / "generated", entries)
    _, questions = choose_questions(None, tmp_path / "generated")
    trials = [Trial(q.question, ["a"], "", "Studied" in q.question, True) for q in questions]
    by_contender = {"base": trials, "tuned": trials}
    scores = _scores({"recall": by_contender}, unstudied_questions(tmp_path / "generated"))
    counts = {name: (by["tuned"].right, by["tuned"].total) for name, by in scores.items()}
    assert [counts[f"recall{group}"] for group in ("", "_studied", "_unstudied")] == [
        (20, 40),
        (20, 20),
        (0, 20),
    ]
