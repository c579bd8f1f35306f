"""Runs the images on emulators and hypervisors that `make test` lacks."""
