"""Learning from a reservoir's readings.

A *protocol* cuts each signal into pieces, a `FeatureMap` runs those and pools their readings into
features, and a *readout* is the linear fit that is trained on them. The scikit-learn estimators
join the three, and a `Model` is what is saved of one.
"""
