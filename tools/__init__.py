"""Programs for developers: installing, and making the reference and the pictures."""
