"""Share out the parts between training, validation and the test."""
