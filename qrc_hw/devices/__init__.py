"""Calibration, choice of qubits, noise and cost."""
