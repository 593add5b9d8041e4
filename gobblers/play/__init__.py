"""The streak game for people: in a terminal, in a browser, or as a static site."""
