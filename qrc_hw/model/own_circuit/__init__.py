"""A circuit that the user wrote: its angles, its instructions, and its OpenQASM."""
