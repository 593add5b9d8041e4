"""Which settings have no effect, because of the values of others."""

from gobblers.training.config import Settings


def idle_settings(settings: Settings) -> dict[str, str]:
    """The reason for each setting whose value makes no difference to a run, by its dotted name."""
    search = settings.search
    selfplay = settings.selfplay
    never_restarts = selfplay.restarts == 0 and selfplay.walkers == 0
    reasons = {
        "the net sees only the canonical orientation; add selfplay.canonical=false": (
            selfplay.canonical,
            ["learner.augment", "average_symmetries"],
        ),
        "the run's length is in iterations": (settings.iterations is not None, ["minutes"]),
        "search.dirichlet_weight is 0": (search.dirichlet_weight == 0, ["search.dirichlet_alpha"]),
        "search.backup is mean": (search.backup == "mean", ["search.prediction_visits"]),
        "search.root is puct": (search.root == "puct", ["search.per_candidate"]),
        "the root is PUCT's and the target is its visits": (
            search.root == "puct" and search.policy_target == "visits",
            ["search.value_scale"],
        ),
        "the value target is the game's result": (
            selfplay.value_target == "result",
            ["selfplay.walkers", "selfplay.inner_visits", "selfplay.td_lambda"],
        ),
        "selfplay.scatter is 0": (selfplay.scatter == 0, ["selfplay.walkers"]),
        "no game restarts": (never_restarts, ["selfplay.scatter", "selfplay.random_boards"]),
    }
    return {name: reason for reason, (holds, names) in reasons.items() if holds for name in names}
