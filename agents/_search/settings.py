"""What a search can be told."""

import numpy as np

from gobblers._base import GobblersError

MAX_SIMULATIONS = 100_000


def check_simulations(simulations: int) -> None:
    """Refuse a search budget that is out of range."""
    if not isinstance(simulations, int | np.integer) or not 0 <= simulations <= MAX_SIMULATIONS:
        raise GobblersError(f"simulations must be a whole number from 0 to {MAX_SIMULATIONS}")
