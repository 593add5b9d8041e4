"""The shipped nets and their ladder: data only."""
