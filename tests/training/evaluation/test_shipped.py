"""Every target of the two shipped ladders, on other games than those that made them."""

import numpy as np
import pytest

from gobblers.agents import Ladder, load_player
from gobblers.env import legal_masks, play_moves, rules
from gobblers.env.batch import outcomes
from gobblers.training.evaluation import ladder_report
from gobblers.training.evaluation.rounds import seated

CHANCES = {"default": [95, 80, 60, 35, 12, None], "gentle": [95, 90, 84, 76, 66, 54, 40, 26, 14, 4]}


def replayed(tier, tier_starts):
    """The share of 200 wins by perfect play whose moves beat the tier a second time."""
    rng = np.random.default_rng(77)
    rounds = seated(tier, load_player("perfect"), tier_starts, 1200, rng)
    scripts = rounds.moves[rounds.results < 0][:200].astype(np.int64)
    wins = 0
    states = np.full(200, rules.start())
    for ply in range(rules.PLY_LIMIT):
        scripted = ply % 2 == tier_starts
        if scripted:
            moves = scripts[:, ply]
            usable = (moves >= 0) & legal_masks(states)[np.arange(len(states)), moves]
            states = states[usable]
            scripts = scripts[usable]
        states = play_moves(states, scripts[:, ply] if scripted else tier.choose(states, rng))
        ended = outcomes(states)
        wins += (ended == (rules.LOST if scripted else rules.WON)).sum()
        going = ended == rules.UNDECIDED
        states = states[going]
        scripts = scripts[going]
    return wins / 200


@pytest.mark.parametrize("name", ["default", pytest.param("gentle", marks=pytest.mark.extended)])
def test_a_shipped_ladder_is_in_order_and_meets_the_targets_of_its_report(solver, name):
    ladder = Ladder.load(name)
    assert [tier.chance for tier in ladder.tiers] == CHANCES[name]
    assert [tier.first_streak for tier in ladder.tiers] == list(range(len(ladder.tiers)))
    report = ladder_report(ladder, seed=77, positions=2000)
    assert [target for target in report.targets if not target.met] == []
    assert len(report.targets) == {"default": 35, "gentle": 50}[name]
    stored = [tier.rating for tier in ladder.tiers]
    assert stored == sorted(set(stored))
    assert [tier.rating.elo for tier in report.tiers] == pytest.approx(stored, rel=0.03, abs=40)


@pytest.mark.parametrize("name", CHANCES)
def test_casual_wins_the_first_round_at_least_7_times_in_10(name):
    rounds = seated(load_player("casual"), Ladder.load(name).opponent(0), True, 4000, 77)
    assert (rounds.results > 0).mean() >= 0.7


def test_the_top_tiers_slips_are_hard_to_see(solver):
    rounds = seated(load_player("tier:6"), load_player("perfect"), True, 1000, 77)
    values = solver.values(rounds.states[rounds.results < 0].ravel()).reshape(-1, rules.PLY_LIMIT)
    slips = 2 * (values[:, 1::2] >= 0).argmax(axis=1)  # the ply after which perfect is not lost
    assert len(slips) >= 100
    assert (slips == 0).mean() <= 0.5
    assert (values[np.arange(len(slips)), slips] >= 7).mean() >= 0.9


@pytest.mark.extended
@pytest.mark.parametrize("name", CHANCES)
def test_from_tier_3_up_a_memorised_line_wins_less_than_half_the_time(solver, name):
    for tier in Ladder.load(name).tiers[2:]:
        assert max(replayed(tier.player, starts) for starts in (True, False)) < 0.5, tier.streaks
    assert replayed(tier.player.with_manner(attention=None, temperature=0), False) == 1
