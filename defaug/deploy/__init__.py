"""Use a finished run: predict, generate and export."""
