"""Benchmarks: asv tracks fastnn over time, and `compare` races it against its peers."""
