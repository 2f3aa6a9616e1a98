"""The table of Mukhopadhyay's talk, with our masks, our perceptron and logistic regression; and a large fit."""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastnn import LPMaskClassifier, MLPClassifier

MODELS = {
    "Masks": LPMaskClassifier(),
    "MLP": MLPClassifier(random_state=0),
    "Logistic": make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000)),
}


def problems(folder):
    """Each table with its splits, and the talk's error and parameters for masks."""
    cancer, heart, sonar = (
        pd.read_csv(Path(folder) / f"{name}.csv") for name in ("breast_cancer_wisconsin", "heart_cleveland", "sonar")
    )
    folds, is_training = StratifiedKFold(5, shuffle=True, random_state=0), sonar.pop("split") == "train"
    yield "Breast cancer, first 367 rows", cancer, [np.split(np.arange(len(cancer)), [367])], "1.7% (19)"
    yield "Heart, five folds", heart, list(folds.split(heart, heart.target)), "18.38% (27)"
    yield "Sonar, five folds", sonar, list(folds.split(sonar, sonar.target)), ""
    yield "Sonar, original split", sonar, [(np.flatnonzero(is_training), np.flatnonzero(~is_training))], "9.62% (61)"


def error_and_size(model, table, splits):
    X, y, errors, sizes = table.drop(columns="target"), table.target, [], []
    for train, test in splits:
        fitted = clone(model).fit(X.iloc[train], y.iloc[train])
        errors.append(1 - fitted.score(X.iloc[test], y.iloc[test]))
        sizes.append(getattr(fitted, "n_parameters_", X.shape[1] + 1))
    return f"{np.mean(errors):.1%} ({min(sizes):,}" + f" to {max(sizes):,}" * (max(sizes) > min(sizes)) + ")"


def large_fits():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(120_000, 20)), rng.normal(size=120_000)
    labels = {
        "linear, overlapping": X.sum(axis=1) + 4 * noise > 0,
        "quadratic": X[:, :10].sum(axis=1) + X[:, 0] ** 2 + 2 * X[:, 1] * X[:, 2] + noise > 1,
        "corner seats": abs(X[:, :2]).sum(axis=1) + noise / 10 > 2,
        "four classes": (X[:, :4] + X[:, 4:8] * noise[:, None] / 2).argmax(axis=1),
    }
    for name, y in labels.items():
        start = time.perf_counter()
        model = LPMaskClassifier().fit(X[:100_000], y[:100_000])
        seconds, error = time.perf_counter() - start, 1 - model.score(X[100_000:], y[100_000:])
        print(f"100,000 x 20, {name}: {seconds:.1f} s, error {error:.1%}, {model.n_parameters_} parameters", flush=True)
    print(f"Peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    print(f"| Test error (parameters) | {' | '.join(MODELS)} | The talk's masks |\n" + "|---" * 5 + "|")
    for name, table, splits, published in problems(parser.parse_args().folder):
        cells = [error_and_size(model, table, splits) for model in MODELS.values()]
        print(f"| {name} | {' | '.join(cells)} | {published} |", flush=True)
    large_fits()


if __name__ == "__main__":
    main()
