"""The streak game for people: in a terminal, in a browser, or as a static site.

The person is always dark, and the AI is light. A *round* is one game of Gobblet Gobblers. A *run*
is the rounds against a ladder up to the first that is not won, and its *streak* counts those won.
"""
