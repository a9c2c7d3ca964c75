"""From a model to a program, and from that to a Qiskit circuit."""
