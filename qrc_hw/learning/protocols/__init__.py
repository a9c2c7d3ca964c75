"""Protocols: which pieces of a signal are fed, and how their readings are pooled."""
