"""What the other packages share, and that knows nothing of the game: errors, files and devices."""
