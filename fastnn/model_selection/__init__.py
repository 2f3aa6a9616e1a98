"""Choosing and judging models: searches, pruning and evaluation."""
