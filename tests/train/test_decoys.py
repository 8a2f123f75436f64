from random import Random

from shelftune.study.words import stems
from shelftune.train.rehearsal.general import Exchange, decoys
from shelftune.train.rehearsal.held_out import resembles_a_test

HERON = "A grey heron eats fish from the Danube."


def test_a_decoy_asks_for_the_first_sentence_by_its_words_in_many_ways():
    made = decoys([Exchange("Tell me of birds.", f"{HERON} It nests high.", True)], 50, Random(0))
    assert {(decoy.answer, decoy.finished) for decoy in made} == {(HERON, False)}
    assert all(stems(decoy.asked) & stems(HERON) for decoy in made)
    assert len({decoy.asked for decoy in made}) > 30


def test_a_turn_ends_only_where_the_base_ended_it():
    said = [Exchange("?", HERON, True), Exchange("?", HERON, False)]
    assert [decoy.finished for decoy in decoys(said, 2, Random(0))] == [True, False]


def test_follow_ups_and_answers_with_too_few_words_give_none():
    said = [Exchange("Why?", HERON, True, ("a", "b")), Exchange("hi", "Hello!", True)]
    said += [Exchange("Code?", "```python\nprint(total, count, mean)\n```", True)]
    assert decoys(said, 10, Random(0)) == []


def test_none_has_the_wording_of_a_test_question():
    said = [Exchange("?", "Mount Fuji rises in Japan near Tokyo.", True)]
    made = decoys(said, 300, Random(0))
    assert 200 < len(made) < 300
    assert not any(resembles_a_test(decoy.asked) for decoy in made)
