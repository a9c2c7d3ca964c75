"""Forecasting a series: its features, its readout, and remedies for leaving the trained range."""
