import re
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from dataset.shelves import OPTIONS, book, chapter, heading, on_options, prose
from shelftune.config.schema import Config
from shelftune.config.select import Select, Subject
from shelftune.errors import UserError
from shelftune.extract.book import Block
from shelftune.select.topic.described import Described
from shelftune.select.topic.embeddings import Embedder
from shelftune.select.topic.keywords import Keywords
from shelftune.select.topic.options_trading import OptionsTrading

TOPIC = {"topic": "options-trading"}


def on_topic(text):
    scorer = OptionsTrading()
    return scorer.scores([[text]])[0][0] >= scorer.min_score


@pytest.mark.parametrize(
    "text",
    [
        "Sell an out-of-the-money put and buy a cheaper one: the put spread caps your loss.",
        "Puts and calls are contracts to sell or buy a stock at a fixed price within a set time.",
        "Black–Scholes gives the price of a European call from the volatility of the stock.",
        "Theta and vega are highest at the money, so a trader who is long a straddle loses "
        "premium daily as expiration nears unless the underlying moves.",
    ],
)
def test_options_trading(text):
    assert on_topic(text)


@pytest.mark.parametrize(
    "text",
    [
        "Put the -v option before the file. The command calls the script with these options.",
        "Each function call takes call options, such as a timeout. The server puts them in a map.",
        "A long option starts with two dashes and a short option with one. The position of an "
        "argument does not matter to the command, and a long option may share a prefix.",
        "The bank raised its rate to protect the reserve, and the price of stock fell at a loss.",
        "Money at call was lent at a premium, and the panic spread through the market.",
        "The strike spread to the delta, and the union put out a call to exercise every option.",
    ],
)
def test_look_alikes(text):
    assert not on_topic(text)


def needle_book():
    middle = [Block(prose(n, 18)) for n in range(6)]
    middle[0] = Block(on_options(0) + prose("more", 10))
    return book(chapter("Before", 9), [heading("Middle"), *middle], chapter("After", 9))


@pytest.mark.parametrize("neighbors", [0, 1, 2])
def test_neighbours_are_kept_within_the_chapter(shelf, neighbors):
    shelf.books = {"a": needle_book()}
    kept = [
        r for r in shelf.select(**TOPIC, select={"neighbors": neighbors}) if r["decision"] == "keep"
    ]
    assert [row["reason"] for row in kept] == ["on topic"] + ["neighbour"] * neighbors
    assert {row["chapter"] for row in kept} == {"Middle"}


def test_a_book_on_the_topic_keeps_a_short_chapter_that_does_not_name_it(shelf):
    shelf.books = {"a": book(chapter("Calls", 9, on_options), chapter("House rules", 3))}
    assert prose("House rules 2") in shelf.kept(**TOPIC)


def test_min_score_moves_the_bar(shelf):
    shelf.books = {"a": needle_book()}
    assert {row["decision"] for row in shelf.select(**TOPIC, select={"min_score": 0})} == {"keep"}
    assert {row["decision"] for row in shelf.select(**TOPIC, select={"min_score": 1})} == {"drop"}


def test_keywords_match_whole_words_in_any_script():
    keywords = Keywords(["bee", "Royal Jelly", "蜜蜂", "пчел", "C++"])
    for text in ("Two bees.", "royal-jelly", "我喜欢蜜蜂。", "Пчелы летают"):
        assert keywords.score(text) >= keywords.min_score
    assert keywords.score("It has been a beech. Vitamin C.") == 0


def test_a_text_is_scored_with_its_chapter_and_not_beyond():
    def embed(texts, is_query=False):
        return np.array([[1, 0] if "bee" in text else [0, 1] for text in texts], np.float32)

    scorer = Described(Subject(description="bees"), embed)
    (named, example), (other,) = scorer.scores([["bees", "an example"], ["another"]])
    assert named > example > other == 0


def test_a_line_is_a_description_unless_it_is_a_slip():
    assert Config(topic="keeping bees").topic == Subject(description="keeping bees")
    assert Config(topic={"keywords": "bee,hive"}).topic == Subject(keywords=("bee", "hive"))
    for slip in ("options_trading", "Options trading", "option-trading"):
        with pytest.raises(ValidationError, match="did you mean the built-in"):
            Config(topic=slip)
    with pytest.raises(ValidationError, match="give a description"):
        Config(topic={})


def test_the_built_in_topic_imports_nothing_heavy():
    code = "import sys, shelftune.select.run; print({'torch', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_a_described_subject_is_found_and_then_needs_no_model(shelf, monkeypatch):
    bees = "The queen lays eggs in the comb while workers bring nectar and pollen to the hive. "
    ships = "The captain trimmed the sails and steered the ship out of the harbour at dawn. "
    shelf.books = {"a": book([Block(bees * 10)]), "b": book([Block(ships * 10)])}
    first = shelf.select(topic="beekeeping")
    assert [row["decision"] for row in first] == ["keep", "drop"]
    monkeypatch.delattr("shelftune.compute.encoders.SentenceEncoder.vector")
    assert shelf.select(topic="beekeeping") == first


@pytest.mark.slow
def test_a_damaged_cache_is_made_again(shelf, tmp_path):
    embedder = Embedder(Select().embedding_model)
    before = embedder.embed(["bees"])
    next(tmp_path.rglob("*.sqlite")).write_text("damaged" * 100)
    assert (embedder.embed(["bees"]) == before).all()


@pytest.mark.slow
def test_a_folder_that_holds_no_model(shelf, tmp_path):
    with pytest.raises(UserError, match=r"select\.embedding_model"):
        Embedder(str(tmp_path)).embed(["bees"])


@pytest.mark.parametrize(("others", "whole"), [(0.15, True), (0.02, False)])
def test_a_book_that_is_near_its_description_throughout_is_kept_whole(
    shelf, monkeypatch, capsys, others, whole
):
    def embed(texts, is_query=False):
        return np.array([[1 if t == "options" else 0.4 if OPTIONS in t else others] for t in texts])

    scorer = Described(Subject(description="options"), embed)
    monkeypatch.setattr("shelftune.select.run.scorer_for", lambda *settings: scorer)
    shelf.books = {
        "a": book(chapter("Calls", 9, on_options), chapter("Soil", 12), chapter("Seeds", 6))
    }
    assert (prose("Soil 5") in shelf.kept(topic="options")) == whole
    warning = re.search(r"a: The topic drops \d\d% .* “Soil” .* “Seeds”", capsys.readouterr().err)
    assert bool(warning) != whole
    assert prose("Soil 5") not in shelf.kept(topic="options", select={"whole_books": False})
