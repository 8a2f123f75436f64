from dataclasses import replace
from pathlib import Path

import pytest

from shelftune.config.schema import Config
from shelftune.evaluate.loss import TextLoss
from shelftune.evaluate.results import CONTENDERS, MEASURES, Results
from shelftune.evaluate.scores import Score
from shelftune.evaluate.trials import Trial
from shelftune.extract.book import Block, Book
from shelftune.extract.manifest import Document, store_book, write_documents
from shelftune.report.__main__ import report
from shelftune.report.review import review_page
from shelftune.runtime.files import digest, write_json, write_text
from shelftune.select.passage import read_passages, selections
from shelftune.select.run import select

MANIFEST, RELEVANT = Path("results/manifest.json"), Path("results/relevant/manifest.json")
HOSTILE = "</script></title><script>window.hit=1</script><img src=x onerror='window.hit=1'>{{7*7}}"


def chapters(*subjects):
    return [
        text for name in subjects for text in (f"# On the {name}", f"The {name} lives here. " * 50)
    ]


def results_with(text="Text.", **shares):
    """Each keyword gives a measure's right answers of 20: the base's, then the tuned model's."""
    counts = (
        dict.fromkeys(MEASURES, (0, 20)) | {"recall": (0, 20, 10), "general": (15, 15)} | shares
    )
    trial = Trial(text, [text], text, True, True, text, "row", [text])
    trials = {
        measure: {
            who: [replace(trial, right=at < right) for at in range(20)]
            for who, right in zip(CONTENDERS, rights, strict=False)
        }
        for measure, rights in counts.items()
        if rights
    }
    scores = {
        measure: {who: Score.of(each.right for each in found) for who, found in by.items()}
        for measure, by in trials.items()
    }
    origin = "file" if "recall" in trials else "none"
    loss = {"base": TextLoss(2.5, 100, 9), "tuned": TextLoss(2.75, 100, 11)}
    return Results(text, "d1", "0.24.0", 64, origin, text, scores, loss, [text], trials)


class Folder:
    """A working folder in which the real select stage runs on books given as paragraphs."""

    hostile = HOSTILE
    results_with = staticmethod(results_with)

    def __init__(self):
        self.config = Config(topic=None)

    def shelve(self, books, others=()):
        documents = [Document(**other) for other in others]
        for path, paragraphs in books.items():
            stored = f"text/{digest(path)}.json"
            blocks = [
                Block(text.lstrip("# "), "heading", 1) if text.startswith("# ") else Block(text)
                for text in paragraphs
            ]
            store_book(MANIFEST.parent / stored, Book(title=path, blocks=blocks))
            documents.append(Document(path, "kept", digest(path), title=path, book=stored))
        write_documents(MANIFEST, documents)
        return self.select()

    def select(self):
        files = (RELEVANT.with_name(name) for name in ("text", "report.csv", "corpus.txt"))
        select(self.config, MANIFEST, RELEVANT, *files)
        return [p for book in selections(RELEVANT) for p in read_passages(RELEVANT, book)]

    def review(self):
        review_page(self.config, MANIFEST, RELEVANT, Path("review.html"))
        return Path("review.html").absolute()

    def report(self, results, *, text="Text.", study=True, budget=900, teacher=None):
        results.save(Path("eval.json"))
        rows = [{"path": text, "rows": ["row"]}]
        write_json(Path("stats.json"), {"rows": 1, "chars": 9, "dropped": {}, "books": rows})
        covered = {
            "passages": 4,
            "passages_studied": 3,
            "sentences": 31,
            "sentences_studied": 31,
            "sentences_covered": 29,
            "sentences_by_row": {"half": [2, 4], "all": [3, 3]},
        }
        written = {"teacher": teacher or text, "tokens": 800, "rows": {}, "rejected": {text: 2}}
        write_json(Path("study.json"), {"enabled": study, "budget": budget} | covered | written)
        run = {"steps": 3, "seconds": 1, "device": "cpu", "dtype": "float32", "tokens": {"a": 5}}
        run |= {"base": {"model": text, "identity": "abc"}, "versions": {}, "losses": [2, 1, 0.5]}
        write_json(Path("adapter/training_summary.json"), run | {"settings": {}})
        check = {"name": "calls_tool", "passed": False, "required": False, "detail": text}
        write_json(Path("verify.json"), {"checks": [check]})
        write_text(Path("weights"), "abc")
        names = "weights stats.json study.json adapter weights verify.json eval.json logs page.html"
        report(self.config, MANIFEST, RELEVANT, *map(Path, names.split()))
        return Path("page.html").absolute()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folder()


@pytest.fixture
def visit(browser):
    """Opens a page offline. It must log no error, and ask for nothing but itself."""
    context = browser.new_context(offline=True)
    faults = []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("request", lambda sent: sent.url != path.as_uri() and faults.append(sent.url))
        page.goto(path.as_uri(), timeout=120_000)
        if path.name == "review.html":
            page.wait_for_selector("#search:enabled", timeout=120_000)
        return page

    yield open_page
    context.close()
    assert faults == []
