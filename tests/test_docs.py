"""Every `sh` and `python` block of the manual runs, and prints what its page shows."""

import re

import pytest

from tests.pages import EXAMPLE, PAGES, ROOT, agrees, examples_of, lacks_captures, refreshed, run


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", list(filter(examples_of, PAGES)), ids=name_of)
def test_examples_print_what_the_page_shows(page, tmp_path):
    examples = examples_of(page)
    if lacks_captures(examples):
        pytest.skip("set SQTT_CAPTURES to a folder of hardware captures")
    for example, printed in zip(examples, run(examples, tmp_path), strict=True):
        if shown := (example["shown"] or "").splitlines():
            advice = f"`python -m tests.pages {page.relative_to(ROOT)}` rewrites it"
            assert agrees(shown, printed), "\n".join([f"It now prints this; {advice}:", *refreshed(shown, printed)])


@pytest.mark.parametrize(
    ("shown", "wanted"),
    [
        (["...", "cycles 12", "..."], ["...", "cycles 12", "..."]),
        (["...", "cycles 1", "..."], ["...", "cycles 12", "..."]),
        (["kernel k", "...", "took ... s"], ["kernel k", "...", "took ... s"]),
        (["kernel k", "cycles 9", "took ... s"], ["kernel k", "cycles 12", "took ... s"]),
        (["cycles 12"], ["kernel k", "cycles 12", "took 0.3 s"]),
    ],
)
def test_stale_output_is_noticed_and_rewritten(shown, wanted):
    printed = ["kernel k", "cycles 12", "took 0.3 s"]
    assert agrees(shown, printed) == (shown == wanted)
    assert refreshed(shown, printed) == wanted


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", EXAMPLE.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
