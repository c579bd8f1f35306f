"""Boots the images in QEMU."""
