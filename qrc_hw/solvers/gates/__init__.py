"""Solvers that apply a program's gates to a state vector or a density matrix."""
