"""Experiments: runs fill scorecards, `report` reads those, and `compare` does both.

`compare.py` sweeps the `arms.py`, and has `workers.py` do each of the `jobs.py` in a fresh process.
`scorecard.py` takes the `measures.py`, and keeps them in the file of `card.py`. `report.py` has
`pooling.py` sum those up as a `comparison.py`, which `plots.py` draws.
"""
