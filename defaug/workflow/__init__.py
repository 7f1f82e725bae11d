"""What a user asks for, from start to finish: a run, a study, a comparison or a sweep."""
