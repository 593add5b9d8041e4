"""Which taps, drags and keys count, on the served page and on the static site."""

import itertools
import time

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.extended
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True}


@pytest.fixture
def tap():
    """Tap a spot so many seconds after the last tap, however slow the machine is."""
    now = [0.0]

    def at(tab, spot, seconds=1):
        now[0] = (now[0] or time.time()) + seconds  # a time before the page loaded would be 0
        session = tab.context.new_cdp_session(tab.page)
        click = {"x": spot[0], "y": spot[1], "button": "left", "clickCount": 1, "timestamp": now[0]}
        for kind in ("mousePressed", "mouseReleased"):
            session.send("Input.dispatchMouseEvent", click | {"type": kind})

    return at


def drag(tab, source, target, finger):
    start = tab.centre(source)
    end = tab.centre(target)
    if not finger:
        tab.mouse.move(*start)
        tab.mouse.down()
        tab.mouse.move(*end, steps=3)
        return tab.mouse.up()
    session = tab.context.new_cdp_session(tab.page)
    for kind, spots in [("Start", [start]), ("Move", [end]), ("Move", [end]), ("End", [])]:
        points = [{"x": x, "y": y} for x, y in spots]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    return None


@pytest.mark.parametrize("finger", [True, False], ids=["finger", "mouse"])
def test_pieces_can_be_dragged(finger, visit, either):
    tab = visit(either, **PHONE).go_to("S@a1 L@a3 M@c2 S@c3")
    drag(tab, 9, 6, finger)
    expect(tab.news).to_have_text("Your small piece cannot cover the large piece on a3.")
    for source, target in [(6, 4), (11, tab.locator("h1"))]:  # the AI's piece; off the table
        drag(tab, source, target, finger)
    expect(tab.locator(".flying, .carried, #table [aria-pressed='true']")).to_have_count(0)
    assert len(tab.saved()[0]) == 4
    drag(tab, 5, 8, finger)
    expect(tab.figure("plies_left")).to_have_text("54")
    assert tab.saved()[0][4] == "c2-c3"


def test_a_double_tap_counts_once(tap, visit, either):
    tab = visit(either, **PHONE).go_to("S@a1 S@c2 M@b3 M@a2", practice=True)
    large = tab.centre(11)
    undo = tab.centre(tab.button("Undo"))
    for seconds, picked in [(1, "true"), (0.2, "true"), (1, "false")]:
        tap(tab, large, seconds)
        expect(tab.place(11)).to_have_attribute("aria-pressed", picked)
    for seconds, left in [(1, "58"), (0.2, "58"), (1, "60")]:
        tap(tab, undo, seconds)
        expect(tab.figure("plies_left")).to_have_text(left)


def test_quick_taps_on_neighbouring_places_make_a_move(tap, visit, either):
    tab = visit(either, **PHONE).go_to("S@a1 S@c2")
    box = tab.place(0).bounding_box()
    edge = box["x"] + box["width"]
    middle = box["y"] + box["height"] / 2
    tap(tab, (edge - 8, middle))
    tap(tab, (edge + 14, middle), 0.1)
    expect(tab.figure("plies_left")).to_have_text("56")
    assert tab.saved()[0][2] == "a1-b1"


def test_a_question_about_the_run_closes_when_another_tab_plays_on(visit, either):
    tab = visit(either).go_to("S@a1 S@c2")
    tab.press("Give up")
    other = tab.context.new_page()
    other.goto(tab.url)
    for source in (11, 4):
        other.locator(f"#table button[data-source='{source}']").click()
    expect(tab.dialog).to_be_hidden()


def test_a_double_tap_on_a_dialog_reaches_nothing_under_it(tap, visit, either):
    tab = visit(either, **PHONE).go_to("S@a1 S@c2")
    tab.press("Give up")
    keep = tab.centre(tab.button("Keep playing"))
    tab.evaluate("reached = []; addEventListener('click', (e) => reached.push(e.target.value))")
    for seconds in (1, 0.2):
        tap(tab, keep, seconds)
    expect(tab.dialog).to_be_hidden()
    assert tab.evaluate("reached") == ["no"]


def test_taps_while_the_ai_moves_pick_a_piece_up_but_hide_nothing(visit, either):
    tab = visit(either, reduced_motion="no-preference")
    animation = tab.context.new_cdp_session(tab.page)
    tab.clock.install(time=0)
    tab.clock.pause_at(3600)
    tab.make("L@b2")
    expect(tab.news).to_contain_text("thinking")
    animation.send("Animation.setPlaybackRate", {"playbackRate": 0})
    tab.clock.resume()
    expect(tab.locator(".flying.light")).to_have_count(1)
    for source in (10, 0, 8):
        tab.place(source).click()
    expect(tab.locator(".flying.light")).to_have_count(1)
    animation.send("Animation.setPlaybackRate", {"playbackRate": 1})
    tab.settle()
    assert len(tab.saved()[0]) == 2
    expect(tab.place(10)).to_have_attribute("aria-pressed", "true")
    expect(tab.locator(".recent")).to_have_count(1)
    expect(tab.news).to_contain_text("The AI played")


def test_a_tap_that_does_nothing_says_why(visit, either):
    tab = visit(either).go_to("S@a1 L@b2 S@c2 S@a3")
    reasons = [(1, "Pick one of your"), (4, "is the AI's"), (9, "no small piece left")]
    for source, reason in [*reasons, (10, "Your move"), (4, "cannot cover")]:
        tab.place(source).click()
        expect(tab.news).to_contain_text(reason)
    tab.locator("#table .tray.light").click()
    expect(tab.news).to_contain_text("That tray is the AI's")


def test_the_keyboard_plays_in_portuguese(visit, either):
    tab = visit(either, locale="pt-BR", reduced_motion="no-preference")
    large = tab.button("sua peça grande: 2")
    for key, targets in zip(itertools.cycle(["Enter", "Escape"]), (9, 0, 9), strict=False):
        large.press(key)
        expect(tab.locator(".target")).to_have_count(targets)
    for key in ("ArrowLeft", "ArrowUp", "ArrowLeft", "Space"):  # the tray is beside the board
        tab.keyboard.press(key)
    expect(tab.figure("plies_left")).to_have_text("58")
    expect(tab.button("b2: sua peça grande")).to_be_focused()
    tab.press("English")
    tab.reload()
    expect(tab.news).to_contain_text("Your move.")


def test_the_focus_is_never_lost_and_a_second_enter_keeps_the_result(visit, either):
    tab = visit(either).go_to("L@a1 S@a3 L@b1 S@b3", practice=True)
    tab.play("M@c1")
    expect(tab.news).to_be_focused()
    expect(tab.news).to_have_css("outline", "rgb(255, 255, 255) solid 3px")
    tab.keyboard.press("Enter")
    tab.keyboard.press("Tab")
    expect(tab.button("Next round")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.place(4)).to_be_focused()
    expect(tab.place(4)).to_have_css("outline", "rgb(255, 255, 255) solid 3px")
    tab.press("Practice")
    tab.press("End practice")
    expect(tab.button("Practice")).to_be_focused()


def test_a_press_that_is_released_elsewhere_plays_nothing(visit, either):
    tab = visit(either).go_to("S@a1 S@c2")
    tab.place(11).click()
    for elsewhere in (tab.locator("h1"), 8):
        drag(tab, 4, elsewhere, finger=False)
    assert len(tab.saved()[0]) == 2
    expect(tab.place(11)).to_have_attribute("aria-pressed", "true")
    tab.mouse.click(3, 3)  # the background
    expect(tab.place(11)).to_have_attribute("aria-pressed", "false")


def test_the_nearest_cell_lights_up_and_takes_the_piece(visit, either):
    tab = visit(either, **PHONE).go_to("S@a1 S@c2")
    box = tab.place(4).bounding_box()
    tab.mouse.move(*tab.centre(11))
    tab.mouse.down()
    for corner in [(359, 639), (0, 0)]:
        tab.mouse.move(*corner, steps=2)
        root = "document.documentElement"
        assert tab.evaluate(f"[{root}.scrollWidth, {root}.scrollHeight]") == [360, 640]
    expect(tab.locator(".over")).to_have_count(0)
    tab.mouse.move(box["x"] - 1, box["y"] + 20)  # in the gap beside b2
    expect(tab.locator(".over")).to_have_attribute("data-name", "b2")
    tab.mouse.up()
    tab.settle()
    assert tab.saved()[0][2] == "L@b2"
    expect(tab.locator(".over")).to_have_count(0)


def test_a_refused_piece_glides_back(visit, either):
    tab = visit(either, reduced_motion="no-preference").go_to("S@a1 L@a3")
    animation = tab.context.new_cdp_session(tab.page)
    animation.send("Animation.setPlaybackRate", {"playbackRate": 0})
    drag(tab, 9, 6, finger=False)
    expect(tab.locator(".flying")).to_have_count(1)
    animation.send("Animation.setPlaybackRate", {"playbackRate": 1})
    expect(tab.locator(".flying, .carried")).to_have_count(0)


@pytest.mark.parametrize(
    ("size", "start", "keys", "end"),
    [
        ((390, 664), 5, "Right", 5),  # the board's edge leads to no other row
        ((390, 664), 3, "Left", 3),
        ((390, 664), 2, "Down", 11),
        ((390, 664), 9, "Up Up Up Up", 6),
        ((844, 390), 1, "Down", 1),
        ((844, 390), 8, "Right", 9),  # the tray stands beside the board
        ((844, 390), 9, "Down Down Left", 2),
    ],
)
def test_the_arrow_keys_follow_the_layout(size, start, keys, end, visit, site):
    tab = visit(site, viewport=dict(zip(("width", "height"), size, strict=True)))
    tab.place(start).focus()
    for key in keys.split():
        tab.keyboard.press(f"Arrow{key}")
    expect(tab.place(end)).to_be_focused()


def test_the_first_arrow_key_leads_to_the_board(visit, site):
    tab = visit(site)
    tab.keyboard.press("ArrowDown")
    expect(tab.place(4)).to_be_focused()
    tab.keyboard.press("ArrowDown")
    expect(tab.place(1)).to_be_focused()
