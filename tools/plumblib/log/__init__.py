"""Reads, judges and collects the image's logs."""
