"""Checking input, encoding tables, and reading rows block by block."""
