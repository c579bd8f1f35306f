"""Planted bugs, and the proof that a test catches each."""
