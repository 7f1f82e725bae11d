"""Recipes side by side on shared splits: comparisons, sweeps and the papers' tables."""
