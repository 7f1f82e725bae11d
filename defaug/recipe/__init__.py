"""Recipes: one value, whether written in Python or in YAML."""
