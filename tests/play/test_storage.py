"""What a browser stored under version 0.2.0 must keep opening.

`storage-v2.json` is Chromium's `localStorage` after the same play on the static site and on the
served page (with seed 12): a run of 3 wins that was given up, then 2 wins and a move of the next
round, then the sound turned off and Portuguese chosen. Under Python the browser keeps the last
finished round and the server keeps the best streak; the static site keeps the best streak itself.
"""

import json

import pytest
from helpers import ROOT
from playwright.sync_api import expect

pytestmark = pytest.mark.extended
STORED = json.loads((ROOT / "tests/play/storage-v2.json").read_text())


def test_the_static_sites_run_and_best_streak_open(visit, site):
    tab = visit(site)
    tab.store(STORED["site"])
    assert tab.figures("streak", "best", "plies_left") == ["2", "3", "58"]
    expect(tab.notice).to_be_empty()
    expect(tab.button("Som")).to_have_attribute("aria-pressed", "false")
    tab.play("L@b2")
    assert tab.saved()[0][:3] == ["S@b1", "L@b3", "L@b2"]


def test_the_served_pages_run_and_finished_round_open(solver, visit, served):
    tab = visit(served(seed=12))
    tab.store(STORED["served"])
    assert tab.figures("streak", "plies_left") == ["2", "58"]
    expect(tab.notice).to_be_empty()
    tab.press("Revisar")
    expect(tab.dialog).to_contain_text("Revisão da rodada 2")
    tab.press("Fechar")
    tab.play("L@b2")
    assert tab.saved()[0][:3] == ["S@b1", "L@c1", "L@b2"]
