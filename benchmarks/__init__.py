"""Speed and memory, measured beside peers and targets. Run them on a quiet machine."""
