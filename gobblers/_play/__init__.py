"""The streak game for people: its session, and a terminal and a browser front end."""
