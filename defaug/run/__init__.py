"""One run: check, expand, train, measure, and write the folder."""
