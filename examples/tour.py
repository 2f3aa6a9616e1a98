"""All three models on the data that scikit-learn ships: map a photograph, restore digits, classify digits.

Usage: python examples/tour.py [picture.png]
"""

import sys
import time
from contextlib import contextmanager

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_digits, load_sample_image
from sklearn.model_selection import train_test_split

from fastnn import SOM, Hopfield, MLPClassifier, plot


@contextmanager
def timed(what):
    start = time.perf_counter()
    yield
    print(f"  {what} in {time.perf_counter() - start:.3f} s", flush=True)


def map_a_photograph(figure):
    photograph = load_sample_image("china.jpg")
    pixels = photograph.reshape(-1, 3)
    print(f"Self-organizing map: the {len(pixels):,} pixels of a photograph", flush=True)
    som = SOM((16, 16), topology="hexagonal", n_epochs=20)
    with timed("Compiled, or loaded from the cache,"):
        som.fit(pixels[::100]).quantization_error(pixels[::100])
    with timed("Trained"):
        som.set_params(verbose=True).fit(pixels)
    print(f"  Quantization error {som.quantization_error(pixels):.2f}, topographic {som.topographic_error(pixels):.3f}")

    repainted = som.weights_.reshape(-1, 3)[som.predict(pixels)].reshape(photograph.shape)
    left, middle, right = figure.subplots(1, 3, width_ratios=(1.5, 1.15, 1.5))
    for ax, image, title in (left, photograph, "A photograph"), (right, repainted, "Repainted with the map's colours"):
        ax.imshow(image / 255)
        ax.set_title(title)
        ax.set_axis_off()
    plot.unit_values(som, som.weights_ / 255, middle, "Its colours on a 16 x 16 map")


def restore_digits(figure):
    print("Hopfield memory: ten digits, with a tenth of their pixels flipped", flush=True)
    digits = (load_digits().images[:10] > 7).repeat(3, axis=1).repeat(3, axis=2)
    originals = np.tile(digits, (100, 1, 1))
    corrupted = originals ^ (np.random.default_rng(0).random(originals.shape) < 0.1)
    with timed("Compiled, or loaded from the cache,"):
        Hopfield().fit(digits).recall(corrupted[0])
    with timed(f"Stored them and recalled {len(corrupted):,} copies"):
        restored = Hopfield(verbose=True).fit(digits).recall(corrupted)
    print(f"  Restored exactly: {np.mean((restored == originals).all(axis=(1, 2))):.1%}")
    plot.restoration(originals, corrupted, restored, axes=figure.subplots(3, 10))
    figure.suptitle("A Hopfield memory restores digits")


def classify_digits(figure):
    X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    print(f"Multilayer perceptron: {len(X_train):,} digits to learn from, {len(X_test)} to test on", flush=True)
    with timed("Compiled, or loaded from the cache,"):
        MLPClassifier(max_iter=1).fit(X_train, y_train).predict(X_test)
    with timed("Trained"):
        model = MLPClassifier(random_state=0, verbose=True).fit(X_train, y_train)
    accuracy = model.score(X_test, y_test)
    print(f"  Test accuracy {accuracy:.1%}")
    plot.training_curve(model, figure.subplots()).set_yscale("log")
    figure.suptitle(f"A perceptron reads {accuracy:.1%} of new digits")


def main(path="tour.png"):
    figure = plt.figure(figsize=(12, 6.2), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.1, 1))
    memory, perceptron = bottom.subfigures(1, 2, width_ratios=(2, 1))
    map_a_photograph(top)
    restore_digits(memory)
    classify_digits(perceptron)
    figure.savefig(path, dpi=90)
    print(f"Saved {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
