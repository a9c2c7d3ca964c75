"""Runs on IBM devices, through a run folder that outlives any one process."""
