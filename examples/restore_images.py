"""Restore patches of photographs: binary ones with `Hopfield`, and thousands of grey ones with `DenseHopfield`.

Usage: python examples/restore_images.py [picture.png]
"""

import sys

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from fastnn import DenseHopfield, Hopfield, capacity_curve, plot


def main(path="restored.png"):
    rng, photograph = np.random.default_rng(0), load_sample_image("china.jpg").mean(axis=2) / 255
    patches = extract_patches_2d(photograph[150:], (32, 32), max_patches=3000, random_state=0)
    figure = plt.figure(figsize=(11, 7), layout="constrained")
    (first, energy), (second, capacity) = figure.subfigures(2, 2, width_ratios=(2, 1))

    binary = (patches[:50] > np.median(patches[:50], axis=(1, 2), keepdims=True)).astype(float)
    damaged = abs(binary - (rng.random(binary.shape) < 0.1))
    memory = Hopfield().fit(binary)
    plot.energy_path(memory, damaged[0], energy.subplots())
    damaged[1::2, 16:] = np.nan
    report = memory.report(damaged)
    print(
        f"Hopfield: {np.sum(report.pattern == np.arange(50))} of 50 restored, in at most {report.sweeps.max()} sweeps"
    )
    plot.restoration(binary, damaged, report.states, axes=first.subplots(3, 7), most=7)
    first.suptitle("Hopfield: 50 binary patches, with noise and missing halves")

    noisy = patches[:200] + rng.normal(scale=0.25, size=(200, 32, 32))
    restored = DenseHopfield().fit(patches).recall(noisy)
    print(f"DenseHopfield: {np.sum(abs(restored - patches[:200]).max(axis=(1, 2)) < 1e-3)} of 200 restored")
    plot.restoration(patches, noisy, restored, axes=second.subplots(3, 7), most=7)
    second.suptitle("DenseHopfield: 3,000 grey patches")

    plot.capacity(capacity_curve(random_state=0), capacity.subplots()).set_title("Hebb's rule on random patterns")
    figure.savefig(path, dpi=90)
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
