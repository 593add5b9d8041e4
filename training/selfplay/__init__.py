"""Self-play: the net plays itself, and its searches become samples to learn from.

`self_play` has the class that a loop calls. It hands each iteration to an `engine`, which runs the
kernel in `step` on `threads`, on `ray` or on a `device`. That kernel draws on `exploration` for
where games go, and on `targets` for what is learned from them.
"""
