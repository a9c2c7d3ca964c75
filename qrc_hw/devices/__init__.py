"""Calibration, choice of qubits, noise, mitigation and cost."""
