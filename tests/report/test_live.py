"""The page of `shelftune review` in Chromium. tests/serve/test_review.py adds real builds."""

import threading
from pathlib import Path

import pytest
import uvicorn
from playwright.sync_api import expect

from report.conftest import chapters
from shelftune.runtime.files import write_json
from shelftune.serve.listener import listen
from shelftune.serve.review import Review, application

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture
def live(folder, browser, monkeypatch):
    """Call it once the books are selected. It serves them, and returns the open page."""
    monkeypatch.delenv("SHELFTUNE_API_KEY", raising=False)
    listener, page, faults = listen("127.0.0.1", 0), browser.new_page(), []
    page.on("pageerror", faults.append)
    config = uvicorn.Config(
        lambda: application(Review(Path("curation.csv"), []), None), factory=True, log_level="error"
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener.socket]])

    def open_page():
        thread.start()
        page.goto(listener.url)
        page.wait_for_selector("#search:enabled")
        return page

    yield open_page
    page.close()
    server.should_exit = True
    thread.join()
    assert faults == []


def press(page, control, key="Space"):
    with page.expect_response(lambda response: response.request.method == "POST"):
        control.press(key)
    expect(page.locator("#saved")).to_contain_text("in curation.csv")


@pytest.mark.parametrize("name", ['=HYPERLINK("x"),;@SUM(1).md', "# 1 café.md"])
def test_select_follows_the_switch_of_a_passage(folder, live, name):
    folder.shelve({name: chapters("heron", "otter"), "twin.md": chapters("wolf", "otter")})
    page = live()
    page.select_option("#book", label=name)
    press(page, page.locator("#list").get_by_role("switch").last)
    expect(page.locator("#count")).to_have_text("2 found, 1 switched")
    dropped = [(p.book, p.chapter) for p in folder.select() if p.decision == "drop"]
    assert dropped == [(name, ("On the otter",))]


def test_a_build_gives_what_the_page_shows(folder, live):
    licence = ["*** END OF THE PROJECT GUTENBERG EBOOK B ***", "Give it away. " * 40]
    unnamed = ["# ***", "The elk’s path. " * 50]
    b = [*unnamed, *chapters("wolf", "lynx"), *licence]
    folder.shelve({"a.md": chapters("heron", "otter"), "b.md": b})
    page = live()
    for name in ("a.md", "a.md, On the otter", "b.md, ***", *["b.md, On the lynx"] * 2):
        press(page, page.get_by_role("switch", name=f"Keep {name}", exact=True))
    press(page, page.get_by_label("Study first b.md, On the wolf"))
    press(page, page.locator("#drop-all"))
    press(page, page.locator("#undo"), "Control+z")
    expect(page.locator("h1")).to_contain_text("3 passages from 2 files")
    kept = {p.chapter[0]: p.first for p in folder.select() if p.decision == "keep"}
    assert kept == {"On the otter": False, "On the wolf": True, "On the lynx": False}
    assert "Give it away" not in Path("results/relevant/corpus.txt").read_text()


def test_switches_go_back_and_undo_says_what_it_undid(folder, live):
    Path("curation.csv").write_text("book,decision\nA,study first\n")
    folder.shelve({"a.md": [*chapters("heron", "otter"), "# ***", "The elk’s path. " * 50]})
    page = live()
    press(page, page.get_by_label("Study first a.md", exact=True))
    otter = page.get_by_role("switch", name="Keep a.md, On the otter", exact=True)
    unnamed = page.get_by_role("switch", name="Keep a.md, ***", exact=True)
    for switch in (page.locator("#list").get_by_role("switch").first, unnamed, otter):
        press(page, switch)
        expect(switch).not_to_be_checked()
        press(page, switch)
    assert "a.md" not in Path("curation.csv").read_text()
    assert [(p.reason, p.first) for p in folder.select()[:3]] == [("body text", False)] * 3
    press(page, page.locator("#undo"))
    expect(page.locator("#saved")).to_contain_text("Restored “drop” for a.md, On the otter.")


def test_it_shows_how_much_was_studied(folder, live):
    heron, otter = folder.shelve({"a.md": chapters("heron", "otter")})
    book = {"path": "a.md", "row_of": {heron.id: "half", otter.id: "all"}}
    write_json(Path("results/dataset.stats.json"), {"books": [book]})
    by_row = {"half": [2, 4], "all": [3, 3]}
    write_json(Path("results/study.stats.json"), {"sentences_by_row": by_row})
    expect(live().locator("#books .share")).to_contain_text(["75% studied", "50%", "100%"])
