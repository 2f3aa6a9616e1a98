"""Choosing, pruning, growing and judging networks."""
