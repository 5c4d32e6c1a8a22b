"""The HTML page, driven in headless Chromium."""

import shutil
from dataclasses import replace

import pytest

from emu import report
from sqtt import Capture, find_captures
from tests.emu.tools.report.handmade import LIFETIME, STEPS, summing
from tests.sqtt.traces import capture_of, wave_events

HOSTILE = '</script><img src=x onerror="document.title=1">$style<!--'
GUTTER, MARGIN = 104, 16


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("the page's tests need Chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a capture's page offline, and fails the test if it has an error or asks for anything."""
    context, trouble = browser.new_context(offline=True, viewport={"width": 1400, "height": 900}), []

    def open_page(capture, **options):
        report(capture, html=tmp_path / "page.html", **options)
        page = context.new_page()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url.endswith("/page.html") or trouble.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    context.close()
    assert trouble == []


def point_at(page, cycle, above_bottom=6):
    """In the last row, while the whole dispatch is in view."""
    box = page.locator("#lanes").bounding_box()
    x = box["x"] + GUTTER + cycle / LIFETIME * (box["width"] - GUTTER - MARGIN)
    return x, box["y"] + box["height"] - above_bottom


def span(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    words = page.inner_text("#span").replace(",", "").split()
    return int(words[1]), int(words[3])


def test_hovering_shows_the_cause_and_clicking_finds_the_instruction(show):
    page = show(summing())
    page.mouse.move(*point_at(page, 150))
    assert "s_waitcnt vmcnt(0)" in page.inner_text("#tooltip")
    assert "299 cycles: vector load" in page.inner_text("#tooltip")
    page.mouse.click(*point_at(page, 150))
    assert "s_waitcnt" in page.inner_text("#listing .chosen")
    pixel = "([x, y]) => [...lanes.getContext('2d').getImageData(x, lanes.height - y, 1, 1).data]"
    assert page.evaluate(pixel, [point_at(page, 150)[0], 3]) == [0xF5, 0xA9, 0x9B, 255]


def test_zooming_and_panning(show):
    page = show(summing())
    assert span(page) == (0, LIFETIME)
    x, y = point_at(page, 500)
    page.mouse.move(x, y)
    page.mouse.wheel(0, -600)
    start, stop = span(page)
    assert 400 < start < 500 < stop < 600
    page.mouse.down()
    page.mouse.move(x - 300, y)
    page.mouse.up()
    assert span(page)[0] > start + 20
    page.keyboard.press("0")
    assert span(page) == (0, LIFETIME)


def test_the_listing_leads_to_the_timeline(show):
    page = show(summing())
    page.fill("#filter", "v_mul")
    page.click("#listing .row")
    middles = []
    for _ in range(3):
        page.click("#next")
        middles.append(sum(span(page)) // 2)
    assert middles == [321, 639, LIFETIME - 100]


def test_a_second_capture(show):
    faster = summing([(100 if gap == 300 else gap, *rest) for gap, *rest in STEPS])
    page = show(summing(), against=replace(faster, name="predicted"))
    page.mouse.move(*point_at(page, 60))
    assert "B is predicted (synthetic)" in page.inner_text("#summary")
    assert "B: wave 0" in page.inner_text("#tooltip")
    assert "99 cycles: vector load" in page.inner_text("#tooltip")
    assert "\u2212600" in page.inner_text("#listing")


@pytest.mark.filterwarnings("ignore::sqtt.TraceWarning")
def test_the_largest_capture_from_a_card(show, captures_root):
    capture = max(find_captures(captures_root), key=Capture.count_issue_tokens)
    page = show(capture)
    assert span(page) == (0, capture.cycles)
    page.select_option("#order", "cycles")
    page.click("#listing .row")
    page.click("#next")
    start, stop = span(page)
    assert stop - start == 200
    assert page.locator("#listing .row").count() < 60


def test_names_stay_text(show):
    capture = replace(summing(name=HOSTILE), name=HOSTILE)
    page = show(capture, against=capture)
    assert page.text_content("h1") == HOSTILE
    assert HOSTILE in page.text_content("#summary")
    assert page.locator("img").count() == 0


@pytest.mark.filterwarnings("ignore::sqtt.TraceWarning")
def test_a_trace_without_instructions(show):
    assert "none of its 1 waves" in show(capture_of(wave_events([], simd=1))).inner_text(".warning")
