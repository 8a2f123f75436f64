"""The page at /, in Chromium."""

import pytest
from playwright.sync_api import expect

from serve.harness import ABSENT, BUILDER, BUILT, DONE, HOSTILE, KEY, MODEL, said, serving
from tiny_tokenizers import GREETING

pytestmark = pytest.mark.slow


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
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept(keys.pop(0)))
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
        expect(page.locator("#shelf summary")).to_have_text("2 books")
        assert server.ask(BUILDER).sources[0]["quote"] == BUILT
