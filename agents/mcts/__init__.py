"""The tree search, for any evaluator. `tree` has PUCT, and `root` has Gumbel's selection."""
