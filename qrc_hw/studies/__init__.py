"""Studies of error, shots, noise and the paper, and the figures of every task."""
