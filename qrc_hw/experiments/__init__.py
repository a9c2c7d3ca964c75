"""The experiment as a value, its presets and tasks, sweeps, and result folders."""
