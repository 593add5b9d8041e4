"""What the page shows, on every kind of screen."""

import re

import pytest
from playwright.sync_api import expect

from gobblers.agents import load_player

pytestmark = pytest.mark.extended
# Each screen, with the least width of its board.
SCREENS = {
    (320, 568): 225,
    (360, 640): 300,
    (390, 664): 325,
    (390, 844): 350,
    (568, 320): 215,
    (667, 375): 280,
    (844, 340): 270,
    (768, 1024): 460,
    (1024, 768): 440,
    (1280, 720): 500,
}
FAULTS = """root => [...root.querySelectorAll("*"), root].flatMap(node => {
    if (!node.checkVisibility({ opacityProperty: true }) || node.closest("svg, ul")) return [];
    const box = node.getBoundingClientRect();
    const size = (part) => parseFloat(getComputedStyle(node, part).fontSize);
    const above = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    const faults = {
        "off the screen": box.right > innerWidth + 0.5 || box.bottom > innerHeight + 0.5
            || box.left < 0 || box.top < 0,
        "cut": node.matches("h1, dl, dialog, header, footer, form, #panel, #words, [role=status]")
            && (node.scrollWidth > node.clientWidth + 1
                || node.scrollHeight > node.clientHeight + 3),
        "covered": node.matches("h1, #difficulty, dd, .slot, button") && !node.contains(above)
            && !above?.closest("svg"),
        "small text": Math.min(size(), size("::before")) < 12,
        "small to tap": node.matches("button, label") && Math.min(box.width, box.height) < 44,
    };
    const name = node.id || node.className || node.textContent;
    return Object.keys(faults).filter(fault => faults[fault]).map(fault => `${name}: ${fault}`);
})"""
JARGON = re.compile(r"@|\b[abc]\d-[abc]\d\b(?!-)(?<!-..-..)|plies|jogada|opponent|undefined|{")


def check(tab, root="main"):
    assert JARGON.findall(tab.locator(root).inner_text()) == []
    for (width, height), board in SCREENS.items():
        tab.set_viewport_size({"width": width, "height": height})
        assert tab.locator(root).evaluate(FAULTS) == [], (width, height)
        assert tab.locator("#table .board").bounding_box()["width"] >= board, (width, height)
        assert tab.locator("h1").is_visible() and tab.locator("#difficulty").is_visible()


def check_dialog(tab, opener):
    tab.locator(opener).press("Enter")
    expect(tab.dialog).to_be_visible()
    check(tab, "dialog")
    tab.keyboard.press("Escape")


@pytest.mark.parametrize("locale", ["en-GB", "pt-BR"])
def test_everything_fits_can_be_read_and_can_be_tapped(locale, solver, visit, either):
    tab = visit(either, locale=locale)
    check(tab)
    tab.go_to("S@c2 S@a3 L@a3 S@b3 S@b1 M@c3", wins=12, practice=True)
    for opener in ("#restart", "#practice", "#help"):
        check_dialog(tab, opener)
    tab.play("a3-c1")
    check(tab)
    if tab.locator("#review").is_visible():
        check_dialog(tab, "#review")
    tab.go_to("L@a1 S@a3 L@b1 S@b3").play("M@c1")
    check(tab)


@pytest.mark.parametrize("locale", ["en-GB", "pt-BR"])
def test_a_notice_covers_nothing(locale, visit, either):
    tab = visit(either, locale=locale)
    tab.store({tab.run_key: '{"version": 3}'})
    expect(tab.notice).not_to_be_empty()
    check(tab)


def test_a_size_has_one_scale_in_both_trays_and_on_the_board(visit, either):
    tab = visit(either).go_to("S@a1 M@a3 L@c2 L@b1")
    for width, height in SCREENS:
        tab.set_viewport_size({"width": width, "height": height})
        small, medium, large = (
            {round(piece.bounding_box()["width"]) for piece in tab.locator(f".piece.{size}").all()}
            for size in "sml"
        )
        assert max(map(len, (small, medium, large))) == 1
        assert 1.3 * max(small) < max(medium) < max(large) / 1.3


def test_the_rules_open_at_their_top(visit, either):
    tab = visit(either, viewport={"width": 568, "height": 320})
    for _ in range(2):
        tab.press("How to play")
        expect(tab.dialog.locator("li").first).to_be_in_viewport(ratio=1)
        expect(tab.dialog.locator("li").last).not_to_be_in_viewport()
        tab.dialog.locator("li").last.scroll_into_view_if_needed()
        tab.press("Close")


@pytest.mark.parametrize("locale", ["en-GB", "pt-BR"])
def test_rounds_against_a_checkpoint_fit_and_show_no_path(
    locale, untrained, visit, served, tmp_path
):
    path = tmp_path / "a-net-with-a-rather-long-name.safetensors"
    untrained.save(path)
    tab = visit(served(load_player(path, 0), practice=True), locale=locale)
    tab.play("L@b2")
    check(tab)
    tab.locator("#help").click()
    expect(tab.dialog).to_contain_text("a-net-with")
    assert tmp_path.name not in tab.content() + tab.request.get(tab.url + "site.json").text()


def test_the_ais_move_is_marked_from_and_to_even_when_it_wins(visit, site):
    tab = visit(site).go_to("S@a1 L@a3 S@c2 L@a2 M@b1 M@b3 L@b2 a2-c3")
    rim = "cell => getComputedStyle(cell, '::after').borderStyle"
    assert [tab.place(cell).evaluate(rim) for cell in (3, 8, 7)] == ["dashed", "solid", "none"]


@pytest.mark.parametrize("locale", ["en-GB", "pt-BR"])
def test_two_lines_at_once_are_explained(locale, visit, site):
    tab = visit(site, locale=locale).go_to("S@a1 S@a3 L@a3 S@b3 S@b1 M@c3")
    tab.play("a3-c1")
    expect(tab.news).to_contain_text(re.compile("counts first|vale primeiro"))
    check(tab)


def test_the_score_and_the_difficulties_explain_themselves(visit, served, site):
    expect(visit(served("L@b2")).locator("#score dt")).to_have_text("Won-drawn-lost")
    tab = visit(site)
    tab.store({"gobblers:gentle:best": {"version": 2, "best": 7}})
    tab.press("Difficulty")
    expect(tab.dialog.locator("label b")).to_have_text(["Standard Best: 0", "Gentle Best: 7"])
