"""Studies: where a reservoir's error comes from, and what it can compute."""
