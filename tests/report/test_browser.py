"""The pages in Chromium."""

import re
import time
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from playwright.sync_api import expect

from report.conftest import chapters
from shelftune.folders import BUNDLE

pytestmark = pytest.mark.slow

CURATION = Path("curation.csv")
ANIMALS = ["heron", "otter", "badger", "marten"]


def find(page, words, count):
    page.fill("#search", words)
    expect(page.locator("#list mark").first).to_have_text(words.split()[0], ignore_case=True)
    expect(page.locator("#count")).to_contain_text(f"{count:,} found")


def test_search_and_filters(folder, visit):
    CURATION.write_text("book,chapter,decision\na.md,On the otter,drop\ngone.md,,drop\n")
    folder.shelve({"a.md": chapters(*ANIMALS), "b.md": chapters("heron", "wolf’s (grey)")})
    page = visit(folder.review())
    expect(page.locator("#count")).to_have_text("6 found")
    find(page, "HERON lives", 2)
    page.select_option("#book", label="b.md")
    expect(page.locator("#list .where")).to_have_text(["b.md · On the heron"])
    page.fill("#search", "wolf's")
    expect(page.locator("#list mark").first).to_have_text("wolf’s")
    find(page, "(grey", 1)
    page.click(".more")
    assert page.inner_text("#list .text").count("lives here") == 50
    page.fill("#search", "")
    page.select_option("#book", label="All books")
    page.select_option("#state", "dropped")
    expect(page.locator("#list .reason")).to_have_text(["curation, else body text", "repeat"])
    expect(page.locator("#idle")).to_contain_text("gone.md")


def test_the_static_pages_are_read_only_and_say_where_to_edit(folder, visit):
    folder.shelve({"a.md": chapters(*ANIMALS)})
    for path in (folder.review(), folder.report(folder.results_with())):
        page = visit(path)
        expect(page.locator("#books")).to_contain_text("run shelftune review")
        expect(page.locator(":is(#books, #list) input:visible")).to_have_count(0)
        editing = re.compile("Keep|Drop|Reset|Undo|Download|Approve")
        expect(page.get_by_role("button", name=editing)).to_have_count(0)


def test_hostile_text_stays_text(folder, visit):
    folder.shelve({folder.hostile: [f"# {folder.hostile}", f"{folder.hostile} " * 20]})
    review = visit(folder.review())
    find(review, "<img", 1)
    report = visit(folder.report(folder.results_with(folder.hostile), text=folder.hostile))
    places = {review: ("#list .text", "#list .where", "#book"), report: (".reply", "blockquote")}
    for page, selectors in places.items():
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(folder.hostile)
        assert page.evaluate("[window.hit, document.images.length]") == [None, 0]


def test_mistakes_alone_and_a_narrow_screen(folder, visit):
    folder.shelve({"a.md": chapters(*ANIMALS)})
    page = visit(folder.report(folder.results_with(recall=(0, 17, 9))))
    page.check("#only-wrong")
    expect(page.locator("#answers-recall .comparison:visible")).to_have_count(3)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_an_empty_library(folder, visit):
    folder.shelve({})
    page = visit(folder.review())
    expect(page.locator("h1")).to_have_text("No file could be read.")
    expect(page.locator("#count")).to_have_text("0 found")


def test_50_000_passages(folder, visit):
    random = Random(0)
    words = (BUNDLE / "examples/source/handbook.md").read_text("utf-8").split()[80:540]
    words = [word for word in words if word.isalpha()]
    books = {
        f"book {b}.md": [f"{' '.join(random.choices(words, k=260))} n{b}x{n}n." for n in range(500)]
        for b in range(100)
    }
    assert len(folder.shelve(books)) == 50_000
    marks = [time.monotonic()]
    path = folder.review()
    marks.append(time.monotonic())
    page = visit(path)
    marks.append(time.monotonic())
    find(page, "n99x499n", 1)
    marks.append(time.monotonic())
    write, load, search = (after - before for before, after in pairwise(marks))
    print(f"{path.stat().st_size / 1e6:.0f} MB, {write=:.1f} s, {load=:.1f} s, {search=:.1f} s")
    assert path.stat().st_size < 40e6 and search < 5
    page.fill("#search", "")
    expect(page.locator("#count")).to_have_text("50,000 found")
    page.click("#next")
    expect(page.locator("#position")).to_have_text("Page 2 of 2,000")
    assert page.locator("*").count() < 3000
