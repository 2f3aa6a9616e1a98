"""A Hebbian memory of 100,000 neurons and 1,000 patterns. Run as a module, it prints its peak memory."""

import resource
import time

import numpy as np

from fastnn import Hopfield


def peakmem_store_and_recall():
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(1000, 100_000), dtype=bool)
    recalled = Hopfield("hebb").fit(patterns).recall(patterns[:24] ^ (rng.random((24, 100_000)) < 0.15))
    return np.mean(recalled == patterns[:24])


if __name__ == "__main__":
    start = time.perf_counter()
    right, megabytes = peakmem_store_and_recall(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{right:.2%} of neurons right in {time.perf_counter() - start:.1f} s, with a peak of {megabytes:.0f} MB")
