"""What is simulated: the reservoir, its Hamiltonian, dissipation, input and observables."""
