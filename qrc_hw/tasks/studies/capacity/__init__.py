"""The study of capacity: what a reservoir remembers and computes of a random input."""
