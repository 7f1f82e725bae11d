"""Named recipes, studies and sample data."""
