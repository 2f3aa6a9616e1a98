"""Classifiers made of masks that linear programs find."""
