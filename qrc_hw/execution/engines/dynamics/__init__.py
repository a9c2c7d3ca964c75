"""Pulse-level simulation with qiskit-dynamics, in a worker with its own environment."""
