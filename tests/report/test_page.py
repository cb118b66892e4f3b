"""The HTML source of the page. test_browser.py tests its behaviour."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import invsim
from invsim.report.html import render_page_html
from invsim.study.action_schema import ACTIONS
from tests import tables
from tests.report.scenarios import build_base_stock_plan, run_constant_demand

RANDOM_DEMAND = tables.build_demand(tables.generate_sales(1))


@pytest.mark.slow
def test_page_is_under_3_mb_for_20000_items(result):
    findings, item_count = result.findings, 20_000
    actions = pd.concat([findings.tables["actions"]] * (item_count // 30), ignore_index=True)
    suffixes = actions.index.astype(str)
    actions = actions.assign(
        action=np.resize(ACTIONS, len(actions)), description="茶" * 500, supplier=suffixes + "壶" * 99
    )
    actions.loc[30:, "unique_id"] = suffixes[30:] + "x" * 200
    page = render_page_html(replace(findings, tables=findings.tables | {"actions": actions}))
    assert len(page.encode()) < 3_000_000
    assert "The first 300 of 3,996 rows are on this page" in page


@pytest.mark.slow
def test_only_the_demo_page_has_the_synthetic_data_notice(result):
    findings = result.findings
    assert "made up" not in render_page_html(findings)
    assert "made up" in render_page_html(replace(findings, about=replace(findings.about, demo=True)))


@pytest.mark.slow
def test_shortage_row_states_its_valuation():
    assert "at selling price" in run_constant_demand(current=8, proposal=15, price=30)._repr_html_()
    assert "at cost plus the margin" in run_constant_demand(current=8, proposal=15)._repr_html_()
    assert "Backordered sales" in run_constant_demand(current=8, proposal=15, shortage="backorder")._repr_html_()


def test_caveat_is_displayed_in_the_page_header():
    page = render_page_html(run_constant_demand(current=500, proposal=400, opening_stock=0).findings)
    assert "Never ordering would have cost less" in page.partition("</header>")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ({"demand": tables.build_demand(np.arange(30) % 4)}, "1 item, scored"),
        ({"demand": tables.build_demand(np.zeros((30, 2)))}, "there is no demand"),
        ({"holding_cost": 0, "shortage_cost": 1}, "Side by side"),
        ({"what_if": {"lead_time": [1, "+1 week"], "cost_ratio": [0, 2, 20]}}, "+1 week"),
        ({"plans": {"current": build_base_stock_plan(9, holding_cost=2)}}, "different rates"),
        (
            {"plans": {"current": {"rule": "recorded"}}, "recorded_orders": tables.build_orders((45, 9))},
            "really placed",
        ),
    ],
)
def test_edge_case_report_has_no_nan_none_or_inf(settings, expected_text, tmp_path):
    invsim.run(**{"demand": RANDOM_DEMAND, "models": ["ses"]} | settings).save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert expected_text in page
    assert not [token for token in (">nan", " nan", "None", ">inf") if token in page.partition("<script>")[0]]
