"""What `gobblers analyse` prints."""

import json

import pytest
from helpers import START, VECTORS, after

from gobblers.env import winner


def test_analyse_speaks_plainly_and_shows_the_net(solver, cli):
    text = cli("analyse", *START.split(), "--player", "champion", "--simulations", 8).out
    assert "dark wins in 13 plies" in text
    assert text.index("+13") < text.index("+15") < text.index("-14") < text.index("-12")
    line = text.partition("Best line: ")[2].splitlines()[0]
    assert (len(line.split()), winner(after(START, line))) == (13, "dark")
    answer = json.loads(cli("analyse", START, "--player", "tier:6", "--json").out)
    assert answer["moves"] == VECTORS[0]["moves"]
    assert sum(answer["player"]["policy"].values()) == pytest.approx(1, abs=0.01)
