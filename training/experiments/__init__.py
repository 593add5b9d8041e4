"""Comparing settings over seeds."""
