"""From a model to a gate program, and from that to a Qiskit circuit."""
