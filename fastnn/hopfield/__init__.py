"""Hopfield networks: memories, and the minimisation of their energy."""
