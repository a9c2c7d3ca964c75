"""Recomputes "Free-fermion spectral structure enables strange nonchaotic attractor classification
in Aubry-André-Harper quantum reservoirs", and runs the controls that it leaves open.
"""
