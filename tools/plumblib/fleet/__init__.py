"""Holds machines to a good one, or compares them with each other."""
