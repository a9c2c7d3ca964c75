"""Protocols, pooling, scikit-learn estimators and classical baselines."""
