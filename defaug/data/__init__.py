"""Data in: find photos, decode them, group them into parts, split them and serve batches."""
