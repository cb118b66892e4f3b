"""The HTML page in headless Chromium."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.report.scenarios import SPECIAL_IDS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH; .ci/run installs it"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, output_directory):
    """Yield the open report, and fail on any console message, error, dialog or request for another URL."""
    page, url, unexpected_events = browser.new_page(), (output_directory / "report.html").as_uri(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda payload: unexpected_events.append(payload))
    page.on("request", lambda request: request.url == url or unexpected_events.append(request))
    page.goto(url)
    yield page
    page.close()
    assert not unexpected_events


def parse_number(text):
    return float(re.sub(r"[^\d.-]", "", text.replace("\N{MINUS SIGN}", "-")))


def get_visible_item_ids(page):
    return page.locator(".item-list tbody tr:visible td:first-child b").all_inner_texts()


def test_comparison_table_matches_summary_csv(page, output_directory):
    summary = pd.read_csv(output_directory / "summary.csv", index_col="plan")
    rows = page.locator("#outcomes tbody tr").all()
    assert len(rows) >= 9
    for row in rows:
        expected = summary.loc[["current", "ses"], row.get_attribute("data-column")]
        for text, value in zip(row.locator("td").all_inner_texts()[:2], expected, strict=True):
            decimals = len(text.partition(".")[2].rstrip("%"))
            assert parse_number(text) == pytest.approx(value * (100 if "%" in text else 1), abs=0.501 * 10**-decimals)


def test_header_click_sorts_all_rows_in_both_directions(page):
    header, cell_selector = (
        page.locator("#cut-or-stop th", has_text="Saving"),
        "#cut-or-stop tbody tr:visible td:last-child",
    )
    header.click()
    descending = [parse_number(text) for text in page.locator(cell_selector).all_inner_texts()]
    header.click()
    page.click("#cut-or-stop .show-all")
    ascending = [parse_number(text) for text in page.locator(cell_selector).all_inner_texts()]
    assert (len(descending), len(ascending)) == (10, 30)
    assert ascending == sorted(ascending)
    assert descending == ascending[::-1][:10]


def test_search_and_supplier_filter_the_item_lists(page):
    page.fill("#search", "CRÈME")
    assert get_visible_item_ids(page) == ["Crème brûlée"]
    page.fill("#search", "")
    page.select_option("#supplier", '=Acme "&" Sons')
    assert len(get_visible_item_ids(page)) == 15
    page.fill("#search", "CRÈME")
    assert get_visible_item_ids(page) == []


def test_ratio_slider_selects_precomputed_ratios(page, result):
    table = result.sweep(["ses"]).table
    assert "as run" in page.inner_text("#ratios .highlighted")
    for index in (0, 5):
        page.fill("#ratio", str(index))
        assert parse_number(page.inner_text("#ratios .highlighted td")) == pytest.approx(
            table["cost_ratio"][index], rel=0.005
        )
        assert page.locator(".slider output > span:visible").count() == 1
    assert "worth 530% of the item's cost" in page.inner_text(".slider output")


def test_user_text_is_displayed_verbatim_in_lists_and_charts(page):
    page.click("#cut-or-stop .show-all")
    assert set(SPECIAL_IDS) <= set(get_visible_item_ids(page))
    assert page.inner_text(".title-bar b") == "<b>shop"
    chart_texts = page.locator(".timelines svg text").all_text_contents()
    assert {f"{name}  {name} box" for name in ("<script>alert(1)</script>", "=1+1", "$x^{2$", "茶壶")} <= set(
        chart_texts
    )


def test_phone_viewport_has_no_horizontal_overflow(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_javascript_all_rows_are_visible_and_controls_hidden(browser, output_directory):
    page = browser.new_page(java_script_enabled=False)
    page.goto((output_directory / "report.html").as_uri())
    assert len(get_visible_item_ids(page)) == 30
    assert page.locator("#ratios tbody tr:visible").count() == 6
    assert page.locator("input:visible, select:visible, button:visible").count() == 0
