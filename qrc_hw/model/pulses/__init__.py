"""The pulse level: physical units, the generator and its line, and what the qubits see."""
