"""Figures. They use no pyplot, so they need no display and change no global setting."""
