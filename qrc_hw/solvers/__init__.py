"""The numerical kernels, each named for the state that it holds, and the table that picks one."""
