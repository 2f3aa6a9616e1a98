"""The search and the sums of the batch map on NVIDIA cards."""
