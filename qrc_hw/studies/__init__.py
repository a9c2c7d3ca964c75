"""Whole experiments, and their figures."""
