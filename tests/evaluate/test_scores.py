import math

import pytest

from shelftune.evaluate.loss import Position, TextLoss, TokenLoss, losses, token_loss
from shelftune.evaluate.scores import Score
from shelftune.publish.asking import Respondent


@pytest.mark.parametrize(("right", "total"), [(0, 24), (1, 29), (20, 24), (24, 24), (81, 263)])
def test_at_each_end_of_the_interval_the_score_test_gives_1_96(right, total):
    score = Score.of([True] * right + [False] * (total - right))
    assert (score.right, score.total) == (right, total)
    assert score.low <= right / total <= score.high
    for end in {score.low, score.high} - {right / total}:
        z = abs(right / total - end) / math.sqrt(end * (1 - end) / total)
        assert z == pytest.approx(1.96, abs=0.01)


def test_a_token_outside_the_top_gets_the_last_ones_probability():
    top = [{"token": " a", "logprob": -0.5}, {"token": " b", "logprob": -3.0}]
    model = Respondent(lambda _, asked: {"logprobs": asked["prompt"] and [{"top_logprobs": top}]})
    wanted = [Position("x", " a"), Position("x", " z"), Position("", " a")]
    assert [token_loss(model, at) for at in wanted] == [
        TokenLoss(0.5, True),
        TokenLoss(3.0, False),
        None,
    ]


def test_models_are_compared_on_the_same_tokens():
    one, three = TokenLoss(1.0, True), TokenLoss(3.0, False)
    found = losses({"base": [one, three, three], "tuned": [one, one, None]})
    assert found == {"base": TextLoss(2.0, 2, 1), "tuned": TextLoss(1.0, 2, 0)}
    assert losses({"base": [one], "tuned": [None]}) == {}
