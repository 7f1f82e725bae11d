"""Recipes side by side on shared splits: the design, the statistics and the record."""
