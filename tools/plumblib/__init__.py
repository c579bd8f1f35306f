"""Boots Plumb's images in QEMU and judges their logs."""
