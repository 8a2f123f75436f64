"""The page at /, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from serve.harness import (
    ABSENT,
    BUILDER,
    BUILT,
    DONE,
    HOSTILE,
    KEY,
    MODEL,
    SUMMARISE,
    enter_keys,
    said,
    serving,
)
from tiny_tokenizers import GREETING

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def visit(browser):
    """A page must break no policy, throw nothing, and ask for nothing from elsewhere."""
    contexts, faults = [], []
    expect.set_options(timeout=60_000)

    def open_page(url, keys=(), **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda entry: "Policy" in entry.text and faults.append(entry.text))
        page.on("request", lambda sent: url in sent.url or faults.append(sent.url))
        page.on("dialog", faults.append)
        enter_keys(page, keys)
        assert "frame-ancestors 'none'" in page.goto(url).headers["content-security-policy"]
        assert "default-src 'none'" in page.get_attribute("meta[http-equiv]", "content")
        return page

    yield open_page
    expect.set_options(timeout=None)
    for context in contexts:
        context.close()
    assert faults == []


def ask(page, question, *, wait=True):
    expect(page.locator("#question")).to_be_focused()
    page.keyboard.insert_text(question)
    page.keyboard.press("Enter")
    if wait:
        expect(page.locator("#send")).to_be_visible()
    return page.locator(".turn").last


def opened_pdf(page):
    """Follow the link to the PDF. Returns the tab's address once Chromium shows the file."""
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the PDF").click()
    popup.value.wait_for_url("**#page=*", wait_until="commit")
    assert popup.value.evaluate("() => document.contentType") == "application/pdf"
    return popup.value.url


def test_a_mark_opens_its_source_with_its_page_and_the_pdf_opens_there(server, relay, visit):
    relay.script = [said("She did ["), said("1] [19]. See a[1]."), DONE]
    page = visit(server.url, **PHONE)
    answer = ask(page, BUILDER).locator(".answer")
    expect(answer).to_have_text("She did [1]. See a[1].")
    answer.get_by_role("button").tap()
    expect(page.locator("#reader mark")).to_have_text(BUILT)
    expect(page.locator("#reader-place")).to_contain_text("pages 3–4")
    expect(page.locator("#reader-place")).to_be_in_viewport(ratio=1)
    assert opened_pdf(page) == f"{server.url}/pdfs/port/harbour.pdf#page=3"


def test_a_question_keeps_to_the_ticked_books(server, visit):
    page = visit(server.url)
    page.get_by_role("button", name="2 books").click()
    page.get_by_role("checkbox", name="Birds").check()
    page.get_by_role("button", name="Done").click()
    expect(page.locator("#choose")).to_have_text("Birds")
    page.focus("#question")
    expect(ask(page, BUILDER).locator(".sources")).not_to_contain_text("Harbour")
    expect(ask(page, "Where do puffins nest?").locator(".sources")).to_contain_text("Birds")


def test_on_a_phone_a_summary_shows_progress_and_its_sources_do_not_push_it_away(
    server, relay, visit
):
    relay.script = [...]
    page = visit(server.url, **PHONE)
    turn = ask(page, SUMMARISE, wait=False)
    expect(turn.locator(".state")).to_contain_text("Chapter 2. Meadows: part 1 of")
    page.click("#stop")
    relay.script = [said("It is about meadows [2]."), DONE]
    turn = ask(page, SUMMARISE)
    expect(turn.locator(".answer")).to_have_text("It is about meadows [2].")
    page.set_viewport_size({"width": 360, "height": 400})  # As with the keyboard up.
    turn = ask(page, SUMMARISE)
    expect(turn.locator(".sources li").last).not_to_be_in_viewport(ratio=1)
    box = turn.locator(".answer").bounding_box()
    assert page.locator("nav").bounding_box()["height"] < box["y"]
    assert box["y"] + box["height"] < page.locator("#ask").bounding_box()["y"]


def test_a_double_tap_asks_once_and_a_stopped_question_is_remembered(server, relay, visit):
    relay.script = [...]
    page = visit(server.url, **PHONE)
    page.fill("#question", BUILDER)
    box = page.locator("#send").bounding_box()
    # The page's clock stands still, so that the taps are as close on a busy machine too.
    page.clock.install(time=0)
    page.clock.pause_at(60)
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
        page.clock.run_for(250)
    expect(page.locator(".state")).to_have_text("Looking it up…")
    page.clock.resume()
    page.tap("#stop")
    expect(page.locator(".state")).to_have_text("Stopped.")
    relay.script = None
    page.focus("#question")
    expect(ask(page, "And when was that?").locator("li").first).to_contain_text("The lighthouse")
    assert relay.chats[-1]["messages"][0]["content"] == BUILDER


def test_thanks_gets_no_warning_and_an_error_shows_no_internals(server, relay, visit):
    page = visit(server.url)
    for thanks in ("Thanks!", "Perfect, that was really helpful"):
        turn = ask(page, thanks)
        expect(turn.locator(".answer")).not_to_be_empty()
        expect(turn.locator(".unfound")).to_be_hidden()
    relay.script = [{"error": "llama runner: exit status 2 in /usr/lib/ollama"}]
    expect(ask(page, BUILDER).get_by_role("alert")).to_contain_text("could not answer")
    relay.down = True
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").last).to_contain_text("did not answer")
    assert not re.search(r"runner|/usr|127\.0|OLLAMA_HOST|`", page.inner_text("main"))


def test_ask_open_a_source_and_follow_up_by_keyboard_alone(server, relay, visit):
    page = visit(server.url)
    expect(page.locator("#model")).to_have_value(MODEL)
    turn = ask(page, BUILDER)
    expect(turn.locator(".answer")).to_have_text(GREETING)
    expect(turn.locator(".unfound")).to_be_hidden()
    sources = turn.locator(".sources button")
    for _ in range(sources.count()):
        page.keyboard.press("Shift+Tab")
    expect(sources.first).to_contain_text("The lighthouse, pages 3–4")
    page.keyboard.press("Enter")
    expect(page.locator("#reader .passage")).to_contain_text(["14 crowns", BUILT, "physician"])
    expect(page.locator("#reader mark")).to_have_text(BUILT)
    page.keyboard.press("Escape")
    expect(sources.first).to_be_focused()
    for _ in range(sources.count()):
        page.keyboard.press("Tab")
    expect(ask(page, "And when was that?").locator("li").first).to_contain_text("The lighthouse")
    assert [entry["content"] for entry in relay.chats[-1]["messages"][:2]] == [BUILDER, GREETING]


def test_a_new_conversation_in_which_nothing_fits(server, relay, visit):
    page = visit(server.url)
    ask(page, BUILDER)
    page.get_by_role("button", name="New conversation").click()
    turn = ask(page, ABSENT)
    expect(turn.get_by_text("Nothing in the books fits")).to_be_visible()
    assert page.locator(".sources li").count() == 0 and len(relay.chats[-1]["messages"]) == 1


@pytest.mark.parametrize("by_key", [False, True])
def test_an_answer_shows_as_it_comes_and_can_be_stopped(server, relay, visit, by_key):
    relay.script = [said(thinking="Hm."), said("So far"), ...]
    page = visit(server.url)
    turn = ask(page, BUILDER, wait=False)
    expect(turn.locator(".answer")).to_have_text("So far")
    expect(turn.locator(".thought p")).to_have_text("Hm.")
    page.keyboard.press("Escape") if by_key else page.click("#stop")
    expect(turn.locator(".state")).to_have_text("Stopped.")
    expect(page.locator("#question")).to_be_focused()
    assert relay.hung_up.wait(30)


def test_book_and_model_text_stays_text_and_fits_a_phone(server, relay, visit):
    relay.script = [said(HOSTILE), said("w" * 300), DONE]
    page = visit(server.url, viewport={"width": 320, "height": 568}, color_scheme="dark")
    turn = ask(page, "Where do puffins nest?")
    expect(turn.locator(".answer")).to_contain_text(HOSTILE)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 320
    expect(page.locator("#send")).to_be_in_viewport(ratio=1)
    with page.expect_response("**/passages/**") as fetched:
        turn.locator(".sources button").first.click()
    assert fetched.value.ok
    expect(page.locator("#reader mark")).to_contain_text(HOSTILE)
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    assert page.locator("body img, body script:not([type=module])").count() == 0
    assert page.evaluate("() => window.hit") is None


def test_a_failure_is_explained_and_the_question_is_kept(server, relay, visit):
    relay.down = True
    page = visit(server.url)
    expect(ask(page, BUILDER).get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator("#question")).to_have_value(BUILDER)
    relay.down = False
    page.keyboard.press("Enter")
    expect(page.locator(".answer").last).to_have_text(GREETING)
    expect(page.locator("#trouble")).to_be_hidden()


def test_with_a_key(indexed, relay, visit, tmp_path):
    with serving(indexed, relay.url, tmp_path / "log", KEY) as server:
        page = visit(server.url, keys := ["wrong", KEY])
        expect(page.locator("#model")).to_have_value(MODEL)
        assert keys == []
        expect(ask(page, BUILDER).locator(".answer")).to_have_text(GREETING)
        page.reload()
        expect(page.locator("#choose")).to_have_text("2 books")
        assert server.ask(BUILDER).sources[0]["quote"] == BUILT
        assert server.http.get("/pdfs/port/harbour.pdf").status_code == 401
        ask(page, BUILDER).locator(".sources button").first.click()
        assert re.fullmatch(r"blob:.*#page=3", opened_pdf(page))
