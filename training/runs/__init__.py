"""What `train` adds to self-play, the replay and the learner, to make a run of them.

`prepare` gathers what is asked for and what the `folder` holds, and `plan` decides from that. Then
`state` builds the parts, and restores and saves them. `run` keeps the clock and listens for a
`stop`, and `reporting` writes the `curves` and tells the user.
"""
