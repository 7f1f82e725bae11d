"""Devices, seeds, progress, checkpoints and the cache."""
