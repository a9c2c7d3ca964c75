"""Solvers for programs of phases and hops, whose states are Gaussian at any size."""
