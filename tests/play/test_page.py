"""The game in a browser. Each test runs on the served page and on the static site."""

import json
import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.extended
ABOUT_TO_WIN = "L@a1 S@a3 L@b1 S@b3"
COUNT_NOTES = """window.notes = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (when) { notes++; start.call(this, when); };"""


def test_the_players_move_shows_before_the_ai_has_answered(visit, either):
    held = {}
    tab = visit(either, prepare=lambda page: page.route("**/*.bin", lambda r: held.update(net=r)))
    tab.make("L@b2")
    expect(tab.button("b2: your large piece")).to_be_visible()
    expect(tab.news).to_have_text("The AI is thinking…")
    assert tab.saved()[0] == ["L@b2"]
    held["net"].continue_()
    expect(tab.news).to_have_text(re.compile(r"^The AI played a \w+ piece on \w\d. Your move.$"))
    expect(tab.locator(".recent .piece.light")).to_have_count(1)


@pytest.mark.parametrize(
    ("moves", "last", "news", "marks"),
    [
        (ABOUT_TO_WIN, "M@c1", "You win! ★ A new best! Three in a row: a1-b1-c1.", 0),
        (
            "S@c2 S@a3 L@a3 S@b3 S@b1 M@c3",
            "a3-c1",
            "The AI wins You uncovered its line a3-b3-c3",
            0,
        ),
        ("S@a1 L@a1 S@b1 S@a3 M@c1 a1-a2", "", "The AI uncovered your line a1-b1-c1.", 2),
        ("L@a1 L@c3" + " a1-b1 c3-b3 b1-a1 b3-c3" * 14 + " a1-b1 c3-b3", "", "A draw", 2),
    ],
    ids=["won", "uncovered by the player", "uncovered by the AI", "drawn"],
)
def test_each_ending_is_told_and_marks_the_ai_only_if_it_moved_last(
    moves, last, news, marks, visit, either
):
    tab = visit(either).go_to(moves)
    expect(tab.locator(".recent")).to_have_count(1)
    tab.play(last)
    expect(tab.news).to_contain_text(news)
    expect(tab.locator(".recent, .left")).to_have_count(marks)


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_a_win_a_best_and_a_level_each_get_a_moment(motion, visit, either):
    tab = visit(either, reduced_motion=motion).go_to(ABOUT_TO_WIN)
    tab.context.new_cdp_session(tab.page).send("Animation.setPlaybackRate", {"playbackRate": 0.2})
    tab.play("M@c1")
    expect(tab.locator("#best.new")).to_contain_text("1")
    moving = tab.evaluate("document.getAnimations().length"), tab.locator("#confetti i").count()
    assert list(map(bool, moving)) == [motion != "reduce"] * 2
    tab.clock.install(time=0)
    tab.clock.pause_at(3600)
    tab.button("Next round").press("Enter")
    expect(tab.locator("#banner")).to_contain_text("Level 2")
    assert tab.saved()[0] == []  # the AI starts only once the board shows again
    tab.clock.resume()
    expect(tab.locator("#banner")).to_be_empty()
    expect(tab.news).to_contain_text("The AI played")


def test_sound_can_be_turned_off_for_good(visit, either):
    tab = visit(either, prepare=lambda page: page.add_init_script(COUNT_NOTES))
    for audible in (True, False):
        tab.go_to(ABOUT_TO_WIN)
        expect(tab.button("Sound")).to_have_attribute("aria-pressed", str(audible).lower())
        tab.play("M@c1")
        assert (tab.evaluate("notes") > 4) if audible else (tab.evaluate("notes") == 0)
        tab.press("Sound")


def test_the_beginners_text_appears_once(visit, either):
    tab = visit(either)
    assert tab.locator("body").inner_text().lower().count("drag a piece") == 1
    tab.play("L@b2")
    tab.press("Give up")
    tab.press("New run")
    expect(tab.news).to_have_text("You start.")
    tab.reload()
    expect(tab.news).to_have_text("You start.")


def test_giving_up_says_what_is_at_stake_and_offers_both_difficulties(visit, either):
    tab = visit(either).go_to(ABOUT_TO_WIN, wins=2)
    tab.play("M@c1")
    tab.press("Give up")
    expect(tab.dialog).to_contain_text("Your streak of 3 ends here")
    expect(tab.dialog).to_contain_text("Your best stays 3.")
    tab.keyboard.press("Enter")  # a second one agrees to nothing
    tab.press("Keep playing")
    assert tab.figures("streak") == ["3"]
    tab.press("Give up")
    tab.get_by_label("Gentle").click()
    tab.press("New run")
    tab.play("L@b2")
    tab.reload()
    expect(tab.locator("#difficulty")).to_have_text("Gentle")
    assert tab.figures("streak", "best", "tier", "plies_left") == ["0", "0", "1/10", "58"]


def test_practice_shows_covered_pieces_and_sets_no_record(visit, either):
    tab = visit(either).go_to("S@a1 S@b1 L@b1 S@a3")
    expect(tab.locator(".covered, #undo:visible, #hint:visible")).to_have_count(0)
    expect(tab.button("b1: your large piece")).to_be_visible()
    tab.go_to("S@a1 S@b1 L@b1 S@a3", practice=True)
    expect(tab.place(1).locator(".covered")).to_be_visible()
    tab.play("M@c1")
    expect(tab.news).to_have_text("You win! Three in a row: a1-b1-c1.")
    tab.reload()
    assert tab.figures("best") == ["0"]
    for left in ("56", "58", "60", "60"):
        tab.press("Undo")
        expect(tab.figure("plies_left")).to_have_text(left)
    expect(tab.news).to_contain_text("no move of yours")


def test_a_hint_is_marked_and_its_cell_alone_plays_it(visit, either):
    tab = visit(either).go_to("S@a1 S@a3 S@b1 S@b3", practice=True)
    tab.press("Hint")
    expect(tab.news).to_have_text(re.compile("Hint: play a .* on c1."))
    tab.locator(".cell.hinted").click()
    expect(tab.news).to_contain_text("You win!")
    expect(tab.locator(".hinted")).to_have_count(0)


def test_the_same_moves_get_the_same_answers_after_a_reload_and_other_seeds_others(visit, either):
    tab = visit(either)
    answers = []
    for seed in (1, 1, 2, 3, 4):
        run = {"version": 2, "seed": seed, "results": {"dark": 0, "draw": 0, "light": 0}}
        tab.store({tab.run_key: run | {"moves": ["L@b2"]}})
        answers.append(tab.saved()[0][1])
    assert answers[0] == answers[1]
    assert len(set(answers)) > 1


def test_a_second_tab_follows_the_first(visit, either):
    first = visit(either)
    second = visit(either, beside=first)
    first.play("L@b2")
    expect(second.figure("plies_left")).to_have_text("58")
    second.press("Português")
    expect(first.news).to_contain_text("Sua vez.")


def test_try_again_fetches_a_net_that_failed_and_the_ai_then_answers(visit, either):
    tab = visit(either, prepare=lambda page: page.route("**/*.bin", lambda route: route.abort()))
    tab.make("L@b2")
    expect(tab.notice).to_have_text("The server does not answer.")
    tab.unroute("**/*.bin")
    tab.press("Try again")
    expect(tab.figure("plies_left")).to_have_text("58")
    expect(tab.notice).to_be_empty()
    expect(tab.news).to_be_focused()


@pytest.mark.parametrize("answer", [None, "<html>Bad gateway</html>"])
def test_a_failed_first_load_says_so_and_can_be_tried_again(answer, visit, either):
    failures = []

    def fail(route):
        if answer:
            route.fulfill(status=502, body=answer)
        else:
            route.abort()
        failures.append(route)

    # The page tries once more by itself, since a cache may have served a release that is gone.
    tab = visit(either, prepare=lambda p: p.route("**/site-*.json", fail, times=2), settle=False)
    for _ in range(400):
        if len(failures) < 2:
            tab.wait_for_timeout(50)
    assert len(failures) == 2
    expect(tab.get_by_role("alert")).to_contain_text("The game could not be loaded.")
    expect(tab.get_by_role("button")).to_have_count(0)
    tab.get_by_role("link").click()
    expect(tab.news).to_contain_text("You are blue")


def test_a_slow_first_load_says_that_it_is_loading(visit, either):
    tab = visit(either)
    held = {}
    tab.route("**/site-*.json", lambda route: held.update(route=route), times=1)
    with tab.expect_request("**/site-*.json"):
        tab.page.reload()
    expect(tab.get_by_text("Loading…")).to_be_visible()
    expect(tab.get_by_text("could not be loaded")).to_be_hidden()
    held["route"].continue_()
    expect(tab.get_by_text("Loading…")).to_be_hidden()


def test_bad_data_in_the_browser_never_breaks_the_game(visit, either):
    tab = visit(either)
    good = {"version": 2, "results": {"dark": 0, "draw": 0, "light": 0}, "moves": []}
    faults = [{"results": {"dark": -1}}, {"results": 2}, {"moves": ["a1-b2"]}, {"moves": 3}]
    for bad in ["{", "null", "[]", '{"version": 0}', *(json.dumps(good | f) for f in faults)]:
        tab.store(dict.fromkeys((tab.run_key, "gobblers:default:best", "gobblers:language"), bad))
        expect(tab.notice).to_contain_text("could not be read")
        assert tab.figures("best", "plies_left") == ["0", "60"]
    newer = '{"version": 3}'
    tab.store({tab.run_key: newer})
    expect(tab.notice).to_contain_text("newer version")
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")
    assert tab.stored(tab.run_key) == newer


@pytest.mark.parametrize(
    "script",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })",
        "Storage.prototype.setItem = () => { throw new Error('full'); }",
    ],
    ids=["denied", "full"],
)
def test_a_browser_that_saves_nothing_plays_all_the_same(script, visit, either):
    tab = visit(either, prepare=lambda page: page.add_init_script(script))
    told = tab.notice.inner_text()
    tab.play("L@b2")
    assert "does not let the game save" in told + tab.notice.inner_text()
    tab.press("Português")
    expect(tab.news).to_contain_text("Sua vez.")
    expect(tab.figure("plies_left")).to_have_text("58")
