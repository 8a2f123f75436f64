from types import SimpleNamespace

from shelftune.train.fresh import BLOCK, fresh_exchanges
from shelftune.train.rehearsal.general import Exchange
from shelftune.train.rehearsal.held_out import general_questions


def test_a_longer_run_asks_only_for_more_and_never_rehearses_a_test(tmp_path, monkeypatch):
    monkeypatch.setenv("SHELFTUNE_CACHE", str(tmp_path / "cache"))
    asked, test = [], next(iter(general_questions()))

    def block(number):
        asked.append(number)
        return [
            Exchange(f"Describe mill {number}.", "It turns.", True),
            Exchange(test, "So.", True),
        ]

    generator = SimpleNamespace(
        base=SimpleNamespace(identity="base"),
        tokenizer=SimpleNamespace(direct_prompt=lambda _: [1]),
        answer_tokens=8,
        block=block,
    )
    first = fresh_exchanges(BLOCK, generator, tmp_path / "one")
    second = fresh_exchanges(2 * BLOCK, generator, tmp_path / "other")
    assert asked == [0, 1] and second[:1] == first
    assert [exchange.asked for exchange in second] == ["Describe mill 0.", "Describe mill 1."]
