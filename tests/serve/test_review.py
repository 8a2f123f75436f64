"""`shelftune review`, as a person uses it: the real command, real builds and Chromium."""

import os
import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import Expect

from dataset.shelves import prose
from serve.harness import enter_keys
from shelftune.dataset.review import is_approved
from shelftune.runtime.files import read_jsonl

expect = Expect()
expect.set_options(timeout=120_000)  # Builds run behind the page.

KEY = "a-key-of-16-characters"
BOOKS = {
    "birds.md": ["heron", "wren", "crow"],
    "beasts.md": ["otter", "elk"],
    "fish.md": ["eel", "pike"],
}


@contextmanager
def reviewing(work, port=0):
    """Yields the page's address. The server is killed, and never asked to stop."""
    command = [work.program, "review", "-d", work.path, "--port", str(port)]
    environment = os.environ | work.environment | {"SHELFTUNE_API_KEY": KEY}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Review ")).split()[-1]
        finally:
            server.kill()


def in_dataset(work):
    """Each animal that a row is about, and whether it is studied first."""
    rows = read_jsonl(work.results / "dataset.jsonl")
    return {
        name: "first" in row for row in rows for name in re.findall(r"An? (\w+) is", row["text"])
    }


@pytest.mark.slow
def test_an_overlap_is_shown_and_another_copy_can_be_chosen(empty, browser):
    def text(*animals):
        return "".join(
            f"# The {each}\n\nA {each} is here. {prose(each, 16)}\n\n" for each in animals
        )

    empty.books.mkdir()
    (empty.books / "birds.md").write_text(text("heron", "wren", "crow", "rook"))
    (empty.books / "same.md").write_text(text("heron", "wren", "crow", "rook"))
    (empty.books / "part.md").write_text(text("heron", "wren"))
    (empty.books / "more.md").write_text(text("crow", "rook", "swift"))
    empty.configure(topic=None)
    with reviewing(empty) as url, browser.new_context() as context:
        page = context.new_page()
        enter_keys(page, [KEY] * 3)
        page.goto(url)
        expect(page.locator("header")).to_contain_text("shares text with another book")
        expect(page.get_by_role("button", name="Use this copy")).to_have_count(1)
        page.get_by_role("button", name="Use this copy: part.md").click()
        expect(page.get_by_role("switch", name="Keep part.md", exact=True)).to_be_checked()
        expect(page.locator("#books")).to_contain_text("You chose this copy")
        page.click("#undo")
        expect(page.get_by_role("button", name="Use this copy: part.md")).to_be_visible()
        expect(page.locator("#trouble")).to_be_hidden()
        # Without same.md, the text that more.md shares with it is no longer a repeat.
        page.get_by_role("switch", name="Keep same.md", exact=True).click()
        page.click("#approve")
        expect(page.locator("#approve")).to_have_text("Approved")
        expect(page.locator("#saved")).to_contain_text("Approved")


@pytest.mark.slow
def test_decisions_outlive_a_reload_a_kill_a_build_a_new_topic_and_a_second_round(
    empty, browser, monkeypatch
):
    empty.books.mkdir()
    for name, animals in BOOKS.items():
        text = (f"# The {each}\n\nA {each} is here. {prose(each, 16)}\n\n" for each in animals)
        (empty.books / name).write_text("".join(text))
    (empty.books / "torn.epub").write_bytes(b"PK\x03\x04 no more")
    empty.configure(topic={"keywords": ["heron", "wren", "otter", "elk"]}, select={"neighbors": 0})
    empty.configure(dataset={"chunk_chars": 1600, "min_chars": 100, "overlap_chars": 0})
    (curation := empty.path / "curation.csv").write_text("# Mine\nbook,decision,note\n")
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        enter_keys(page, [KEY] * 3)

        def switch(name):
            return page.get_by_role("switch", name=f"Keep {name}", exact=True)

        def press(control, key="Space"):
            with page.expect_response(lambda response: response.request.method == "POST"):
                control.press(key)
            expect(page.locator("#saved")).to_contain_text("in curation.csv")

        with reviewing(empty) as url:
            assert httpx.get(f"{url}/content").status_code == 401
            assert "heron" not in httpx.get(url).text
            page.goto(url)
            expect(page.locator("#troubles")).to_contain_text("torn.epub is left out")
            press(switch("birds.md, The wren"))
            press(switch("birds.md, The crow"))
            press(page.get_by_label("Study first birds.md, The heron"))
            expect(page.get_by_label("Study first birds.md, The heron")).to_be_focused()
            page.select_option("#book", label="fish.md")
            press(
                page.locator("#drop-all")
            )  # It is off the topic, and must stay out under another.
            page.select_option("#book", label="All books")
            press(page.locator("#drop-all"))
            expect(page.locator("h1")).to_have_text("Nothing was kept.")
            page.reload()
            page.wait_for_selector("#search:enabled")
            press(page.locator("#undo"), "Control+z")
            expect(page.locator("h1")).to_contain_text("4 passages from 2 files")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        switch("beasts.md").press("Space")
        expect(page.locator("#trouble")).to_contain_text("Not saved")
        expect(switch("beasts.md")).to_be_checked()

        empty.run("dataset.jsonl")
        assert in_dataset(empty) == {"heron": True, "crow": False, "otter": False, "elk": False}
        empty.configure(topic=None)

        with reviewing(empty, url.rpartition(":")[2]):
            expect(page.locator("#saved")).to_contain_text("A build has changed")
            expect(switch("fish.md")).not_to_be_checked()
            with curation.open("a") as by_hand:
                by_hand.write("beasts.md,drop,by hand\n")
            expect(switch("beasts.md")).not_to_be_checked()
            press(switch("beasts.md, The elk"))
            page.click("#approve")
            expect(page.locator("#approve")).to_have_text("Approved")
            assert in_dataset(empty) == {"heron": True, "crow": False, "elk": False}
            press(switch("fish.md"))
            expect(page.locator("#approve")).to_be_enabled()
        assert faults == []
    assert all(own in curation.read_text("utf-8") for own in ("# Mine\n", "drop,by hand\n"))
    monkeypatch.chdir(empty.path)
    assert is_approved(empty.results / "dataset.jsonl")
