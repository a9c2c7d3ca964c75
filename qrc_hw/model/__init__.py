"""What is simulated: the chain, its dissipation, its input and its operators."""
