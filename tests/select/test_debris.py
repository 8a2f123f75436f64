import pytest

from shelftune.select.prune import is_debris


@pytest.mark.parametrize(
    "paragraph",
    [
        "* * *",
        "=======",
        "This page intentionally left blank.",
        "\ufffd\ufffd a \ufffd\ufffd\ue001",
        "(cid:12)(cid:7) (cid:44)(cid:9)",
        "iVBORw0KGgoAAAANSUhEUg" * 20,
    ],
)
def test_debris(paragraph):
    assert is_debris(paragraph)


@pytest.mark.parametrize(
    "paragraph",
    [
        "Strike | 50 | 55\nCall | 4.10 | 1.25",
        "C − P = S − K·e^(−rT)",
        "∆ =",
        "期权是一种合约。",
        "One bad \ufffd character in a sentence.",
        "Coal . . . . . . . . . . . . . . . . 1,200",
    ],
)
def test_text(paragraph):
    assert not is_debris(paragraph)
