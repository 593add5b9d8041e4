"""What earlier releases stored for the game."""

# The ladders that are no longer shipped, by the one that took over their streaks.
FORMER_LADDERS = {"default": ("portable",)}
