"""The steps of one run: check, expand, train and measure."""
