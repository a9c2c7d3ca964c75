"""The study of Trotter error, measured on the circuits that the engines run."""
