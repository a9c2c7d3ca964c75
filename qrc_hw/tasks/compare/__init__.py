"""The task compare: one signal through several engines, beside the exact solution."""
