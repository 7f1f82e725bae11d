"""Fit the classifier, here or in other processes, and foresee how long a run takes."""
