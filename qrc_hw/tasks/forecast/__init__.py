"""Predicting a series some steps ahead."""
