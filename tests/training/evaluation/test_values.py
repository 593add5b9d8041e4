"""A net's values against the truth."""

import numpy as np
import pytest
from helpers import uniform

from gobblers.agents import SearchPlayer
from gobblers.env import GobblersError
from gobblers.training.evaluation import value_errors


@pytest.mark.extended
def test_value_errors_against_known_nets(solver):
    def truth(batch):
        exact = solver.values(batch)
        return uniform(batch)[0], np.sign(exact) * 0.96 ** (np.abs(exact) - 1.0)

    exact = value_errors(SearchPlayer(truth, 0), 300)
    assert [kind.error for kind in exact.values()] == pytest.approx([0, 0, 0], abs=1e-6)
    hopeful = value_errors(SearchPlayer(lambda b: (uniform(b)[0], np.full(len(b), 0.5)), 8), 300)
    won, drawn, lost = hopeful.values()
    assert (won.error, drawn.error, lost.error) == pytest.approx(
        (won.truth - 0.5, 0.5, 0.5 - lost.truth), abs=1e-3
    )
    assert (won.wrong_side.rate, drawn.wrong_side, lost.wrong_side.rate) == (0, None, 1)
    assert lost.searched_error < lost.error
    with pytest.raises(GobblersError, match="no net"):
        value_errors("random")
