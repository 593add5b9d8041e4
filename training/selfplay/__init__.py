"""Self-play. The kernel in `step` plays the games, and an `engine` launches it."""
