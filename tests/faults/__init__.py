"""Faults planted in the machine, which Plumb must find."""
