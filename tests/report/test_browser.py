"""The pages in Chromium."""

import csv
import io
import time
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from playwright.sync_api import expect

from shelftune.folders import BUNDLE

pytestmark = pytest.mark.slow

CURATION = Path("curation.csv")
ANIMALS = ["heron", "otter", "badger", "marten"]
FORMULA_NAME = '=HYPERLINK("x"),;@SUM(1).md'


def chapters(*subjects):
    return [
        text for name in subjects for text in (f"# On the {name}", f"The {name} lives here. " * 50)
    ]


def find(page, words, count):
    page.fill("#search", words)
    expect(page.locator("#list mark").first).to_have_text(words.split()[0], ignore_case=True)
    expect(page.locator("#count")).to_contain_text(f"{count:,} found")


def switch(page, animal):
    find(page, animal, 1)
    page.locator("#list").get_by_role("switch").click()


def download(page):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(started.value.suggested_filename)
    return CURATION.read_text("utf-8-sig")


def dropped(passages):
    return sorted(p.chapter[0].split()[-1] for p in passages if p.decision == "drop")


def test_search_and_filters(folder, visit):
    folder.shelve({"a.md": chapters(*ANIMALS), "b.md": chapters("heron", "wolf (grey)")})
    page = visit(folder.review())
    expect(page.locator("#count")).to_have_text("6 found")
    find(page, "HERON lives", 2)
    page.select_option("#book", label="b.md")
    expect(page.locator("#list .where")).to_have_text(["b.md · On the heron"])
    find(page, "(grey", 1)
    page.click(".more")
    assert page.inner_text("#list .text").count("lives here") == 50
    page.click("#drop-all")
    page.fill("#search", "")
    page.select_option("#state", "dropped")
    expect(page.locator("#count")).to_have_text("1 found, 1 switched")
    page.click("#undo")
    expect(page.locator("#list").get_by_role("switch")).to_be_checked()


@pytest.mark.parametrize("name", ["a.md", FORMULA_NAME, "# 1 café.md"])
def test_select_reads_the_download(folder, visit, name):
    folder.shelve({name: chapters(*ANIMALS), "twin.md": chapters("wolf", "otter")})
    page = visit(folder.review())
    page.select_option("#book", label=name)
    switch(page, "otter")
    download(page)
    assert dropped(folder.select()) == ["otter"]

    page = visit(folder.review())
    page.select_option("#book", label=name)
    switch(page, "otter")
    switch(page, "heron")
    assert len(download(page).splitlines()) == 3
    assert dropped(folder.select()) == ["heron"]


def test_the_users_file_is_kept_and_no_cell_is_a_formula(folder, visit):
    CURATION.write_text(
        "# my rules\nFile;Chapter;Action;Note\n"
        f'"{FORMULA_NAME.replace(chr(34), chr(34) * 2)}";;drop;"=1+1, für später"\n'
        "# the rest\nb.md;On the wolf;drop;-no;+stray\ngone.md;;drop;\n",
        "cp1252",
    )
    before = folder.shelve(
        {FORMULA_NAME: chapters("heron", "otter"), "b.md": chapters("wolf", "elk")}
    )
    assert dropped(before) == ["heron", "otter", "wolf"]
    page = visit(folder.review())
    expect(page.locator("#idle")).to_contain_text("gone.md")
    switch(page, "otter")
    saved = download(page)
    assert dropped(folder.select()) == ["heron", "wolf"]
    assert all(kept in saved for kept in ("# my rules", "# the rest", "für später", "gone.md"))
    for delimiter in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(saved), delimiter=delimiter) for cell in row
        ]
        assert not [cell for cell in cells if cell.lstrip('" ').startswith(tuple("=+-@"))]


def test_a_switch_counts_in_a_copy_of_report_csv(folder, visit):
    folder.shelve({"a.md": chapters(*ANIMALS)})
    copy = Path("results/relevant/report.csv").read_text("utf-8").replace(",keep,", ",drop,", 1)
    CURATION.write_text(f"{copy}a,a.md,,,,,,,,,\n,a.md,On the otter,,,,,drop,,,\n", "utf-8")
    assert dropped(folder.select()) == ["heron", "otter"]
    page = visit(folder.review())
    switch(page, "otter")
    download(page)
    assert dropped(folder.select()) == ["heron"]


def test_switches_outlive_a_reload_and_the_download_gives_what_the_page_shows(folder, visit):
    licence = ["*** END OF THE PROJECT GUTENBERG EBOOK B ***", "Give it away. " * 40]
    odd = ["# ***", "The elk’s path. " * 50]
    books = {"a.md": chapters(*ANIMALS), "b.md": [*odd, *chapters("wolf", "lynx"), *licence]}
    folder.shelve(books)
    page = visit(path := folder.review())
    for name in (
        "a.md",
        "a.md, On the otter",
        "b.md, ***",
        "b.md, On the lynx",
        "b.md, On the lynx",
    ):
        page.get_by_role("switch", name=f"Keep {name}", exact=True).press("Space")
    page.get_by_label("Study first b.md, On the wolf").check()
    page.click("#drop-all")
    page.keyboard.press("Control+z")
    page = visit(path)
    expect(page.locator("h1")).to_contain_text("3 passages from 2 files")
    page.fill("#search", "elk's")
    expect(page.locator("#count")).to_contain_text("1 found")
    page.fill("#search", folder.select()[0].id)
    expect(page.locator("#count")).to_contain_text("0 found")
    assert ",a.md,,,drop" in download(page)
    kept = {p.chapter[0]: p.first for p in folder.select() if p.decision == "keep"}
    assert kept == {"On the otter": False, "On the wolf": True, "On the lynx": False}
    assert "Give it away" not in Path("results/relevant/corpus.txt").read_text()
    page = visit(folder.review())
    expect(page.locator("#undo")).to_be_disabled()
    expect(page.get_by_label("Study first b.md, On the wolf")).to_be_checked()


def test_hostile_text_stays_text(folder, visit):
    folder.shelve({folder.hostile: [f"# {folder.hostile}", f"{folder.hostile} " * 20]})
    page = visit(folder.report(folder.results_with(folder.hostile), text=folder.hostile))
    find(page, "<img", 1)
    for selector in ("#list .text", "#list .where", "#book", ".reply", "blockquote"):
        expect(page.locator(selector).first).to_contain_text(folder.hostile)
    assert page.evaluate("[window.hit, document.images.length]") == [None, 0]


def test_mistakes_alone_and_a_narrow_screen(folder, visit):
    heron, otter, *_ = folder.shelve({"a.md": chapters(*ANIMALS)})
    row_of = {heron.id: "half", otter.id: "all"}
    studied = [{"path": "a.md", "rows": ["half", "all"], "row_of": row_of}]
    page = visit(folder.report(folder.results_with(recall=(0, 17, 9)), studied=studied))
    expect(page.locator("#books .share")).to_contain_text(["75% studied", "50%", "100%"])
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
    page.click("#drop-all")
    assert download(page).count(",drop") == 50_000
