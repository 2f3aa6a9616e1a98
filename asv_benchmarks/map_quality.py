"""The default map's errors beside MiniSom's and fastersom's usual settings for a map of the same size.

It takes the standardised numeric columns of the tables that `accuracy` would, and scikit-learn's images.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits, load_sample_image
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from fastnn import SOM

from . import datasets
from .accuracy import tables


def all_rows(folder):
    for name, X, _ in tables(folder):
        if (numbers := X.select_dtypes("number").dropna()).shape[1] > 1:
            yield name, scale(numbers)
    yield "digits", load_digits().data
    yield "pixels", load_sample_image("china.jpg").reshape(-1, 3)[::13] / 255
    yield "patches", datasets.patches(10_000, 64).astype(float)


def codebooks(X):
    import fastersom
    from minisom import MiniSom

    ours = SOM().fit(X).weights_
    online = MiniSom(*ours.shape, random_seed=0)
    online.random_weights_init(X)
    online.train(X, max(10_000, len(X)), random_order=True)
    return (
        ours,
        online.get_weights(),
        fastersom.SOM(*ours.shape[:2], random_state=0).fit(X).weights_.reshape(ours.shape),
    )


def errors(weights, X):
    som = SOM(init=weights, n_epochs=0).fit(X)
    return f"{som.quantization_error(X):.3g} / {som.topographic_error(X):.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    print("| Rows | fastnn | MiniSom | fastersom | Held out: fastnn | MiniSom | fastersom |\n" + "|---" * 7 + "|")
    for name, X in all_rows(parser.parse_args().folder):
        train, test = train_test_split(np.ascontiguousarray(X), random_state=0)
        cells = [errors(weights, scored) for fitted, scored in ((X, X), (train, test)) for weights in codebooks(fitted)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
