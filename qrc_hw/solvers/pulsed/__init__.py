"""Qubits or transmons under shaped pulses: their states, their operators and their evolution."""
