"""The experiment, the one runner, many runs, QPU budgets, results and their folders."""
