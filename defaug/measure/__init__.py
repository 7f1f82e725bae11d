"""From a model's findings to decisions, scores and their intervals."""
