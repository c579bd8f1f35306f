"""What the end-to-end tests use to boot, watch and probe a machine."""
