"""Monte Carlo tree search, for any evaluator.

Start at `simulation`, which walks down a `tree` by the rules in `root` (Gumbel) and `puct`, and up
again in `backup`. `policy` turns a finished tree into a move and a learning target. `lock_step`
runs many searches at once, and `search` is what users call.
"""
