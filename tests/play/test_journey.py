"""A whole run in a browser, on the served page and on the static site."""

import numpy as np
from playwright.sync_api import expect

from gobblers.agents import load_player
from gobblers.env import format_move, legal_masks, winner


def test_a_whole_run_by_taps(solver, visit, either):
    tab = visit(either)
    rng = np.random.default_rng(0)
    wins = 0
    tab.go_to("")  # which fixes the seed
    while True:
        _, state = tab.saved()
        result = winner(state)
        if result == "light":
            break
        if result:
            wins += 1
            expect(tab.news).to_contain_text("You win! ★ A new best!")
            expect(tab.locator(".line")).to_have_count(3)
            tab.button("Next round").click()
            expect(tab.figure("tier")).to_have_text(f"{wins + 1}/6")
            tab.reload()
            continue
        human = load_player("perfect" if wins < 2 else "random")
        source, target = divmod(int(human.choose(np.array([state]), rng)[0]), 9)
        tab.wait_for_timeout(200)  # or a tap where the last one was is half of a double tap
        tab.place(source).click()
        expect(tab.locator(".target")).to_have_count(
            int(legal_masks(state).reshape(12, 9)[source].sum())
        )
        tab.place(target).click()
        assert format_move(9 * source + target) in tab.saved()[0][-2:]
        tab.settle()
    assert wins >= 2
    expect(tab.news).to_contain_text(f"Final streak: {wins}.")
    tab.press("New run")
    tab.reload()
    assert tab.figures("streak", "best", "tier") == ["0", str(wins), "1/6"]
