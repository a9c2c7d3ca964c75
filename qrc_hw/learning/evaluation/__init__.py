"""Judging a result: splits into training and test sets, classical baselines, and intervals."""
