"""The parts of the report on the paper: the trials that each needs, and its findings."""
