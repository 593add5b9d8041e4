"""How well a ladder that is retuned from a log suits the simulated player who left that log."""

import collections
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.machine import print_results, run_gobblers, run_with_flags
from gobblers.agents import Checkpoint, Ladder, NetPlayer, NetShape, Player, load_player
from gobblers.agents.ladder import SHIPPED
from gobblers.env import rules
from gobblers.env.logs import Recorder
from gobblers.env.record import HUMAN, Round
from gobblers.env.streak import human_starts
from gobblers.support.display import print_table
from gobblers.training.evaluation import calibrate, fit_stand_in
from gobblers.training.evaluation.rounds import seated
from gobblers.training.evaluation.streaks import measured_chances

_NET = Path(__file__).with_name("default.safetensors")  # which no shipped tier has
_CHANCES = (85, 70, 50, 30, 15)
_CHECKING_GAMES = 4000
_AT_ONCE = 250  # rounds of a pairing that are played together


def _net(**manner: float) -> Player:
    return NetPlayer(Checkpoint.load(_NET), simulations=0).with_manner(**manner)


# None of these is a blend, or one of the players that a blend is made of.
PLAYERS: dict[str, Callable[[], Player]] = {
    "lookahead:1": lambda: load_player("lookahead:1"),
    "lookahead:3": lambda: load_player("lookahead:3"),
    "gentle's tier 4": lambda: load_player("tier:4", ladder=SHIPPED / "gentle.toml"),
    "a net with attention 0.4": lambda: _net(attention=0.4),
    "a net with attention 1.5": lambda: _net(attention=1.5),
    "a net at temperature 5": lambda: _net(temperature=5),
    "a net at temperature 8": lambda: _net(temperature=8),
    "an untrained net, 16 simulations": lambda: NetPlayer(
        Checkpoint.untrained(NetShape(64, 1)), simulations=16, temperature=0.5
    ),
}


def simulated_log(
    path: Path, player: Player | str, ladder: Ladder, count: int, seed: int = 0
) -> Path:
    """Write the log of a simulated player who plays run after run, under the name `human`."""
    simulated = load_player(player)
    rng = np.random.default_rng(seed)
    played_ahead: dict[tuple[int, bool], list[Round]] = collections.defaultdict(list)

    def next_round(number: int, starts: bool) -> Round:
        waiting = played_ahead[number, starts]
        if not waiting:
            rounds = seated(simulated, ladder.tiers[number - 1].player, starts, _AT_ONCE, rng)
            start = rules.start(rules.DARK if starts else rules.LIGHT)
            for row in range(_AT_ONCE):
                actions = rounds.actions_of(row)
                waiting.append(Round(start, actions, HUMAN, f"tier:{number}", ladder.digest))
        return waiting.pop()

    log = []
    streak = 0
    for _ in range(count):
        log.append(next_round(ladder.tier_number(streak), human_starts(streak, ladder.starter)))
        streak = streak + 1 if log[-1].winner() == "dark" else 0
    Recorder(path).add(log)
    return path


def misses(player: Player, log: Path, seed: int) -> list[float]:
    """By how many points a player misses each chance of the ladder that is retuned from its log."""
    stand_in = fit_stand_in(log, seed=seed)
    ladder = calibrate(_NET, seed=seed, chances=_CHANCES, human=stand_in.spec)
    chances = measured_chances(player, _CHECKING_GAMES, seed)
    return [
        abs(100 * float(np.mean([chances(tier, seat) for seat in ladder.seats(tier)])) - ordered)
        for tier, ordered in zip(ladder.tiers, _CHANCES, strict=True)
    ]


def main(rounds: int = 500, seeds: tuple[int, ...] = (0, 1, 2), large: int = 100_000) -> None:
    """Retune from each player's log on the default ladder, and time both commands on a large log.

    Args:
        rounds: In each log.
        seeds: Each player leaves a log with each of these.
        large: The rounds of the log that is timed.
    """
    ladder = Ladder.load()
    found: dict[str, list[float]] = {name: [] for name in PLAYERS}
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, make) in enumerate(PLAYERS.items()):
            for seed in seeds:
                path = Path(scratch, f"{number}-{seed}.jsonl")
                log = simulated_log(path, make(), ladder, rounds, seed)
                found[name] += misses(make(), log, seed)
        log = simulated_log(Path(scratch, "large.jsonl"), "lookahead:3", ladder, large)
        seconds["look"] = run_gobblers("tiers", "--for", log).seconds
        retuning = ("tiers", _NET, "--for", log, "--out", Path(scratch, "new"))
        seconds["retune"] = run_gobblers(*retuning).seconds

    found["all"] = [miss for each in found.values() for miss in each]
    rows = [(name, f"{np.mean(each):.1f}", f"{max(each):.1f}") for name, each in found.items()]
    print_table(f"Misses in points, from {rounds:,} rounds", ("Player", "Mean", "Largest"), rows)
    print_table(
        f"Seconds for {large:,} rounds", ("", ""), [(k, f"{v:.0f}") for k, v in seconds.items()]
    )
    print_results({"misses": found, "seconds": seconds})


if __name__ == "__main__":
    run_with_flags(main)
