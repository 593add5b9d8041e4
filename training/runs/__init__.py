"""What `train` adds to the parts: a plan, a folder, a saved state, curves, and a way to stop."""
