"""Ways to turn signals into traces, under one contract."""
