"""The pages as files. test_browser.py has what needs their scripts to run."""

import base64
import gzip
import hashlib
import html
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup

from report.conftest import chapters
from shelftune.compute.hardware.workload import fresh_rows
from shelftune.config.schema import Config
from shelftune.evaluate.scores import Score
from shelftune.evaluate.trials import Trial
from shelftune.extract.manifest import read_documents, write_documents
from shelftune.report.chart import MOST_POINTS, loss_chart
from shelftune.report.coverage import coverage_by_book
from shelftune.report.verdict import findings, headline
from shelftune.runtime.files import write_json

BOOK = {"book.md": ["# Calls", "A call gives its holder the right to buy. " * 30]}


def parsed(path):
    return BeautifulSoup(path.read_text("utf-8"), "lxml")


def text(page, selector):
    return " ".join(page.select_one(selector).get_text(" ").split())


def test_the_report_shows_what_each_stage_found(folder):
    others = [
        {"path": "copy.pdf", "status": "duplicate", "duplicate_of": "book.md"},
        {"path": "locked.epub", "status": "rejected", "reason": "it has DRM"},
    ]
    folder.shelve(BOOK, others)
    write_json(Path("logs/index.usage.json"), {"seconds": 9, "peak_bytes": 1})
    write_json(Path("logs/train.usage.json"), {"seconds": 300, "peak_bytes": 1_500_000_000})
    page = parsed(folder.report(folder.results_with(recall=(1, 17, 12))))
    assert text(page, "h1").startswith("The model knows the books")
    assert "Book recall 1 of 20 1–24% 17 of 20 64–95% 12 of 20 39–78%" in text(page, "#scores")
    assert "≥ 2.75 89 of 100" in text(page, "#scores")
    assert "copy.pdf duplicate book.md is read instead." in text(page, "#books")
    assert "locked.epub rejected It has DRM." in text(page, "#books")
    assert "locked.epub is left out. It has DRM." in text(page, "#troubles")
    assert "Sentences covered 29 of 31" in text(page, "#study")
    assert len(page.select("#answers-recall .reply.right")) == 1 + 17 + 12
    assert "Calls tool waived" in text(page, "#checks")
    assert page.select_one("#curve .points")["points"] == "213.3,-220.0 426.7,-110.0 640.0,-55.0 "
    assert "index 9 s" in text(page, "#cost")
    assert "train 5 min 1,500 MB" in text(page, "#cost")
    assert hashlib.sha256(b"abc").hexdigest() in text(page, "#reproduce")
    assert Config(**yaml.safe_load(page.select_one("#settings").text)) == folder.config
    assert all(page.select_one(link["href"]) for link in page.select("a"))


@pytest.mark.parametrize(
    ("budget", "spent"),
    [
        (9000, "800 of 9,000 tokens"),
        ("all", "800 tokens, with study.budget: all"),
        ("12 h", "800 tokens, with study.budget: 12 h"),
    ],
)
def test_a_budget_is_shown_as_it_was_given(folder, budget, spent):
    folder.shelve(BOOK)
    page = parsed(folder.report(folder.results_with(recall=(1, 17, 12)), budget=budget))
    assert f"Budget spent {spent} Passages" in text(page, "#study")


def test_without_questions_it_says_how_to_get_them(folder):
    folder.shelve(BOOK)
    page = parsed(folder.report(folder.results_with(recall=()), study=False))
    assert "Not measured" in text(page, ".finding") and "eval.questions" in text(page, ".finding")
    assert "Study was off" in text(page, "#study")
    assert "no records" in text(page, "#cost")


def test_hostile_text_makes_no_element(folder):
    folder.shelve({folder.hostile: [f"# {folder.hostile}", folder.hostile * 20]})
    folder.config = Config(topic=None, system=folder.hostile)
    page = parsed(folder.report(folder.results_with(folder.hostile), text=folder.hostile))
    assert not page.select("img") and not page.select("script")
    for selector in ("title", ".notice", ".name", ".reply", "blockquote", "#study", "#checks"):
        assert folder.hostile in text(page, selector)


def decoded(path):
    """The page's text, and the text of anything in it that is gzipped and in base64."""
    page = path.read_text("utf-8")
    packed = re.findall(r"H4sI[\w+/]+=*", page)
    unpacked = (gzip.decompress(base64.b64decode(block)).decode() for block in packed)
    return " ".join([html.unescape(page), *unpacked])


def test_the_report_quotes_only_the_sentences_that_hold_its_answers(folder):
    answer = "The Skerrow lighthouse was first lit in 1887."
    around = [f"Keeper number{n}x trimmed the wick." for n in range(30)]
    passage = " ".join(["A gale sank ship number0y in 1887.", *around[:15], answer, *around[15:]])
    excerpts = [f"{around[14]} {answer} {around[15]}", around[3]]
    Path("curation.csv").write_text("chapter,decision,note\nDiary,drop,my number0z\n")
    folder.shelve({"a.md": ["# Lights", passage, "# Diary", "I owe number1z a sum. " * 40]})
    trial = Trial("When was the lighthouse lit?", ["1887"], "In 1887.", True, True, passage)
    trials = {"tuned": [trial], "tuned_search": [replace(trial, retrieved=excerpts)]}
    results = replace(folder.results_with(), trials={"recall": trials})
    report = folder.report(results)
    assert re.findall(r"number\d+[xyz]", decoded(report)) == []
    assert decoded(report).count("The Skerrow lighthouse was first lit in") == 2
    assert not re.search(r"[\w+/]{100}", report.read_text("utf-8")), "It holds encoded data."
    assert "number1z" in decoded(folder.review())


@pytest.mark.parametrize("scheme", ["", "https://"])
def test_passwords_stay_out(folder, scheme):
    folder.shelve(BOOK)
    folder.config = Config(
        ollama={"host": f"{scheme}me:se@cret@box:1"},
        study={"teacher": "http://me:secret@box/v1?key=secret#model"},
        ssh={"host": "me:secret@box"},
    )
    report = folder.report(folder.results_with(), teacher="http://box/v1?key=secret#model")
    assert "cret" not in decoded(report)
    page = parsed(report)
    settings = yaml.safe_load(page.select_one("#settings").text)
    assert settings["ollama"]["host"] == f"{scheme}box:1"
    assert settings["study"]["teacher"] == "http://box/v1#model"


def test_the_review_page_is_built_when_nothing_is_kept(empty):
    empty.books.mkdir()
    beans = (f"Water the beans in row {n} and pull the weeds around them." for n in range(90))
    (empty.books / "garden.txt").write_text("\n\n".join(beans))
    assert empty.run("review.html").ran == {"extract", "select", "review_page"}
    page = parsed(empty.results / "review.html")
    assert text(page, "h1") == "Nothing was kept."
    assert "garden.txt" in text(page, "#books") and "off topic" in text(page, "#books")


def test_the_default_build_makes_the_report(built):
    page = parsed(built.results / "report.html")
    assert built.read("ollama.created")["digest"] in text(page, "#reproduce")
    assert "options-handbook.pdf" in text(page, "#books")
    assert {"train", "evaluate"} <= set(text(page, "#cost").split())


@pytest.mark.parametrize(
    ("shares", "levels", "said"),
    [
        ({"recall": (0, 16, 0), "single_call": (0, 18), "general": (15, 13)}, "good good good", ""),
        ({"recall": (0, 15, 0), "single_call": (0, 17), "general": (15, 12)}, "fair fair fair", ""),
        ({"recall": (0, 2, 0), "single_call": (0, 9), "general": (15, 9)}, "poor poor poor", ""),
        ({"recall": (17, 18, 0)}, "fair good good", "base does about as well"),
        ({"recall": (0, 1, 19)}, "poor good good", "no clear gain"),
        ({"recall": (0, 17, 19)}, "good good good", "knows the books"),
        ({"recall": (), "general": (0, 0)}, "unknown good unknown", "was not tested"),
    ],
)
def test_the_verdict_claims_no_more_than_the_counts(folder, shares, levels, said):
    found = findings(folder.results_with(**shares))
    assert [finding.level for finding in found[:3]] == levels.split()
    assert said in headline(found) + found[0].advice


@pytest.mark.parametrize(
    ("admitted", "level", "ending"),
    [
        (0, "poor", "It makes up what it does not know."),
        (10, "fair", "It sometimes makes up what it does not know."),
        (15, "good", "It admits what it does not know."),
    ],
)
def test_the_verdict_says_whether_the_model_admits_not_knowing(folder, admitted, level, ending):
    folder.shelve(BOOK)
    page = parsed(folder.report(folder.results_with(honesty=(0, admitted))))
    assert [tag.text for tag in page.select(".finding .tag")] == ["good", "good", "good", level]
    assert text(page, "h1").endswith(ending)


@pytest.mark.parametrize(
    "losses", [[2.0, 0.1], [0.0, 0.0], [3, float("nan"), 1], [9 / n for n in range(1, 100_000)]]
)
def test_the_curve_stays_small_and_in_its_frame(losses):
    chart = loss_chart(losses)
    points = chart.points
    assert 2 <= len(points) <= MOST_POINTS and points == sorted(points)
    assert all(0 <= x < chart.steps.stop and 0 <= y <= chart.levels[-1] for x, y in points)
    assert points[0][1] >= points[-1][1]
    assert len(chart.steps) <= 7 >= len(chart.levels)


def test_one_step_is_no_curve():
    assert loss_chart([1.0]) is None


@pytest.mark.parametrize(
    ("recall", "way", "sure"),
    [
        ((0, 1, 19, 5), "the base with search", True),
        ((0, 17, 3, 17), "the tuned model with search", False),
        ((0, 18, 3, 17), "the tuned model alone", False),
    ],
)
def test_the_best_way_of_asking_is_named_with_its_doubt(folder, recall, way, sure):
    said = folder.results_with(recall=recall).best_way
    assert f"best asked through {way}" in said and ("too few" not in said) == sure
    assert not folder.results_with(recall=(0, 0, 0, 0)).best_way


def test_the_review_page_shows_a_warning_about_a_book(folder):
    folder.shelve({"a.txt": ["Text."], "b.txt": ["More text."]})
    manifest = Path("results/manifest.json")
    documents = read_documents(manifest)
    documents[-1].notes.append("Warning: Only 9% came out.")
    write_documents(manifest, documents)
    page = parsed(folder.review())
    assert "missing or wrong in 1 file" in text(page, "header")
    assert "Only 9% came out." in text(page, "#books tbody tr:first-child")


def test_a_book_that_is_mostly_off_topic_is_not_said_to_be_damaged(folder):
    folder.config = Config(topic={"keywords": ["heron"]}, select={"neighbors": 0})
    folder.shelve({"a.md": chapters("heron", "otter", "elk"), "b.md": chapters("wolf")})
    page = parsed(folder.review())
    assert "The topic drops much of 1 file" in text(page, "header")
    assert "“On the otter”" in text(page, "#books tbody tr:first-child")
    assert "missing" not in text(page, "header") and not text(page, "#troubles")


@pytest.mark.parametrize(
    ("keys", "studied", "said"),
    [
        ({"study": {"enabled": False}}, 1, "Set `study.enabled: true`"),
        ({"study": {"budget": 5000}}, 0.25, "`study.budget` from 5000 to about 20000"),
        ({"train": {"max_steps": 9}}, 1, "Remove `train.max_steps`"),
        ({"train": {"epochs": 3}}, 1, "`train.epochs: 6`"),
    ],
)
def test_a_poor_verdict_says_what_to_change(folder, keys, studied, said):
    recall, *_ = findings(folder.results_with(recall=(0, 1, 9, 12)), studied, Config(**keys))
    assert said in recall.advice and "searches, got 60% right" in recall.advice


def test_a_few_questions_are_not_blamed_on_the_training(folder):
    results = folder.results_with()
    few = {"base": Score.of([False] * 7), "tuned": Score.of([True] * 4 + [False] * 3)}
    recall, *_ = findings(replace(results, scores=results.scores | {"recall": few}))
    assert recall.level == "unknown" and "too few" in recall.clause
    assert "`eval.questions`" in recall.advice and "epochs" not in recall.advice


@pytest.mark.parametrize("tokens", [10_000, 30_000_000])
def test_the_advice_on_forgetting_adds_rehearsal_to_a_run_of_any_length(folder, tokens):
    config = Config(train={"fresh_rehearsal": 0.15, "epochs": 1})
    general = findings(folder.results_with(general=(15, 9)), 1, config)[2]
    advised = yaml.safe_load("\n".join(re.findall(r"`train\.(\w+: [\d.]+)`", general.advice)))
    more = fresh_rows(tokens, config.train.model_copy(update=advised))
    assert more >= 1.9 * fresh_rows(tokens, config.train) and "epochs" not in general.advice


def test_a_sample_of_the_books_is_not_called_the_books(folder):
    said = headline(findings(folder.results_with(), 0.0017))
    assert "studied only 0.17% of the books" in said and "knows the books" not in said
    books = [{"path": "a.pdf", "rows": ["1", "2"]}, {"path": "b.pdf", "rows": ["3"]}]
    books += [{"path": "chats.jsonl", "rows": ["4"]}]
    study = {"sentences_by_row": {"1": [600, 600], "2": [399, 400], "3": [0, 7]}}
    assert [f"{each.book} {each}" for each in coverage_by_book(books, study)] == [
        "b.pdf 0% of 7 sentences",
        "a.pdf 99% of 1,000 sentences",
    ]
