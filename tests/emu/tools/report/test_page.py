"""The HTML page, driven in headless Chromium."""

import shutil
from dataclasses import replace
from itertools import combinations
from math import dist

import pytest

from emu import report
from emu.tools.report.palette import palette
from sqtt import Capture, find_captures
from tests.emu.tools.report.handmade import LIFETIME, STEPS, SUM, explained, summing
from tests.sqtt.traces import capture_of, wave_events

HOSTILE = '</script><img src=x onerror="document.title=1">$style<!--'
GUTTER, MARGIN = 84, 12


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
    context, trouble = browser.new_context(offline=True, viewport={"width": 1280, "height": 720}), []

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


def rows(page, pane="#listing"):
    return [" ".join(text.split()) for text in page.locator(f"{pane} .row").all_inner_texts()]


def focus(page):
    return page.inner_text("#selection").split(";")[0]


def faster():
    return summing([(100 if gap == 300 else gap, *rest) for gap, *rest in STEPS])


def twins():
    """Two waves whose issues share their cycles."""
    return explained((STEPS, {}), (STEPS, {"slot": 1}), text=SUM)


def test_hovering_shows_the_cause_and_clicking_finds_the_instruction(show):
    page = show(summing())
    page.mouse.move(*point_at(page, 150))
    assert "s_waitcnt vmcnt(0)" in page.inner_text("#tooltip")
    assert "299 cycles: vector load" in page.inner_text("#tooltip")
    page.mouse.click(*point_at(page, 150))
    assert "s_waitcnt" in page.inner_text("#listing .chosen")
    pixel = "([x, y]) => [...lanes.getContext('2d').getImageData(x, lanes.height - y, 1, 1).data]"
    assert page.evaluate(pixel, [point_at(page, 150)[0], 6]) == [0xF5, 0xA9, 0x9B, 255]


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
    page = show(summing(), against=replace(faster(), name="predicted"))
    page.mouse.move(*point_at(page, 60))
    assert "B is predicted (synthetic)" in page.inner_text("#summary")
    assert "B: wave 0" in page.inner_text("#tooltip")
    assert "99 cycles: vector load" in page.inner_text("#tooltip")
    assert "The same issue in A\n299 cycles: vector load" in page.inner_text("#tooltip")
    page.click("#listing-head button:text('B \u2212 A')")
    assert "s_waitcnt vmcnt(0) 3 900 \u2212600" in rows(page)[0]
    page.hover("#listing .row")
    assert "vector load 897 297 \u2212600" in " ".join(page.inner_text("#tooltip").split())
    assert page.locator("#listing .row > :nth-child(2)").first.bounding_box()["width"] > 280
    assert page.locator("#listing").bounding_box()["height"] > 13 * 20


def test_captures_of_one_name_are_called_by_their_paths(show, tmp_path):
    for folder in "ab":
        summing().save(tmp_path / folder / "same")
    summary = show(tmp_path / "a/same", against=tmp_path / "b/same").inner_text("#summary")
    assert f"A is {tmp_path}/a/same" in summary
    assert f"B is {tmp_path}/b/same" in summary


def test_stepping_starts_at_the_clicked_stall_and_meets_every_issue(show):
    page = show(twins())
    page.mouse.click(*point_at(page, 500))
    assert focus(page) == "wave 1, cycle 638"
    for key, wave, cycle in [("p", 0, 638), ("p", 1, 320), ("n", 0, 638), ("n", 1, 638), ("n", 0, 956)]:
        page.keyboard.press(key)
        assert focus(page) == f"wave {wave}, cycle {cycle}"
    assert span(page) == (0, LIFETIME)
    for key, cycle in [("f", 956), ("p", 638), ("]", 639), ("]", 644), ("p", 326), ("[", 321)]:
        page.keyboard.press(key)
        assert focus(page) == f"wave 0, cycle {cycle}"
    assert "v_mul_f32" in page.inner_text("#listing .chosen")


def test_the_view_survives_a_reload_and_a_change_of_theme(show):
    page = show(twins())
    page.mouse.click(*point_at(page, 500))
    page.keyboard.type("fg1,000\n")
    assert span(page) == (0, LIFETIME)
    page.fill("#cycle", "600")
    page.keyboard.type("\n/wait")
    page.click("#listing-head button:text-is('hits')")
    page.click("#folds button:text('Summary')")
    page.locator("#left > .splitter").press("ArrowDown")

    def view():
        panes = [page.locator(pane).bounding_box() for pane in ("#timeline", "#source")]
        return span(page), focus(page), rows(page), page.is_checked("#follow"), page.is_visible("#summary"), panes

    before = view()
    assert before[:2] == ((500, 700), "wave 1, cycle 638")
    page.wait_for_url("**/*sizes=*")
    page.emulate_media(color_scheme="dark")
    assert view() == before
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert view() == before
    page.goto(page.url.split("#")[0] + "#cycles=x-&pc=7&issue=B9.9&sort=no&sizes=1e9.-&top=a&cursor=z&follow")
    page.wait_for_selector("#summary")
    assert span(page) == (0, LIFETIME)


def test_the_filter_and_the_keyboard(show):
    page = show(summing())
    assert rows(page)[1] == "top:"
    for text, found in [("0x210", "s_waitcnt"), ("V_MUL_f32 v1,  v1 ", "v_mul"), ("scc0 top", "s_cbranch")]:
        page.fill("#filter", text)
        (row,) = rows(page)
        assert found in row
    page.fill("#filter", "zebra")
    assert "No instruction matches" in page.inner_text("#listing")
    page.fill("#filter", "")
    for key in ("Enter", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    assert "v_add_nc_u32" in page.inner_text("#listing .chosen")
    assert "v_add_nc_u32 v0, 4, v0" in page.inner_text("#source .chosen")
    page.click("#source .row:has-text('s_endpgm')")
    assert "s_endpgm" in page.inner_text("#listing .chosen")


def test_the_headline_units_and_mix_are_links(show):
    page = show(summing())
    page.click("#bottleneck button:text('global_load_b32')")
    assert "global_load_b32" in page.inner_text("#listing .chosen")
    page.click("#summary button:has-text('SALU') >> nth=0")
    assert [row.split()[1] for row in rows(page)] == ["s_mov_b32", "s_sub_u32"]
    page.click("#summary button[title=v_mul_f32]")
    assert len(rows(page)) == 1


def test_a_timeline_that_stops_early_says_so(show, monkeypatch):
    monkeypatch.setattr("emu.tools.report.timeline.MAX_ISSUES", 5)
    monkeypatch.setattr("sqtt.tokens.PIECE_BYTES", 16)
    page = show(summing())
    assert "The timeline stops at cycle" in page.inner_text(".warning")
    assert "s_waitcnt vmcnt(0) 3 900" in " ".join(rows(page))


def test_the_greys_differ_in_the_dark():
    greys = ("wait or hint", "fetch", "branch", "sequencer", "arbitration", "sleep", "unexplained")
    shades = [bytes.fromhex(paint["dark"][1:]) for paint in palette(set()) if paint["label"] in greys]
    assert min(dist(*pair) for pair in combinations(shades, 2)) > 30


@pytest.mark.filterwarnings("ignore::sqtt.TraceWarning")
def test_the_largest_capture_from_a_card(show, captures_root):
    capture = max(find_captures(captures_root), key=Capture.count_issue_tokens)
    page = show(capture)
    assert span(page) == (0, capture.cycles)
    page.click("#listing-head button:text-is('cycles')")
    page.click("#listing .row")
    page.click("#worst")
    start, stop = span(page)
    assert stop - start < capture.cycles / 2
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
