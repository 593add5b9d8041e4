"""A researcher who has changed the net's features can load no shipped net, but can still play."""

import re

from helpers import copy_source, python_with

PLAY_AN_OWN_LADDER = """
from gobblers.agents import Checkpoint, Ladder, NetPlayer, NetShape, Tier
from gobblers.play.setup import Setup
from gobblers.play.terminal import Terminal
from gobblers.play.web import create_app

player = NetPlayer(Checkpoint.untrained(NetShape(64, 1)), 0)
own = Ladder.load(Ladder((Tier(0, None, player),)).save("own"))
setup = Setup(own, practice=False, seed=0)
site = create_app(setup, None, "127.0.0.1").test_client().get("/site.json").json
print("The page offers", [ladder["name"] for ladder in site["ladders"]])
Terminal(setup, "en").play()
"""


def test_an_own_ladder_plays_without_the_shipped_ones_that_no_longer_load(tmp_path):
    source = copy_source(tmp_path / "source")
    features = source / "agents/features.py"
    renamed, count = re.subn(r'(?m)^FEATURE_SET = "', 'FEATURE_SET = "my-', features.read_text())
    assert count == 1
    features.write_text(renamed)

    text = python_with("-c", PLAY_AN_OWN_LADDER, path=source, stdin="ladder\n1\nL@b2\n")
    assert "The page offers ['custom']" in text
    assert "1 Custom" in text
    assert "Gentle" not in text
    assert "The AI played" in text
