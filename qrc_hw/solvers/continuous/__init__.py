"""Solvers of the continuous model, which the exact engine uses."""
