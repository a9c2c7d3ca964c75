"""The search for the best settings within a QPU budget, on training data alone."""
