"""Analyses of reservoirs and of results, and the figures. The tasks are built on these."""
