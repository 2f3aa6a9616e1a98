"""The default perceptrons on raw tables, beside scikit-learn's on prepared ones, over five shuffled folds.

It takes every CSV file in a folder that has a `target` column and at least two others. A target with more than 30
values is a regression, scored by RMSE over its deviation.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import neural_network
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastnn


def tables(folder):
    for path in sorted(Path(folder).glob("*.csv")):
        frame = pd.read_csv(path).drop(columns="split", errors="ignore")
        if "target" in frame and frame.shape[1] > 2:
            yield path.stem, frame.drop(columns="target"), frame["target"].to_numpy()


def is_regression(y):
    return len(np.unique(y)) > 30


def ours(y):
    return (fastnn.MLPRegressor if is_regression(y) else fastnn.MLPClassifier)(random_state=0)


def theirs(y):
    prepare = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if is_regression(y):
        network = TransformedTargetRegressor(neural_network.MLPRegressor(random_state=0), transformer=StandardScaler())
        return make_pipeline(prepare, network)
    return make_pipeline(prepare, neural_network.MLPClassifier(random_state=0))


def cross_validate(model, X, y):
    """The error, the log loss (NaN for a regression) and the seconds taken."""
    folds = (KFold if is_regression(y) else StratifiedKFold)(5, shuffle=True, random_state=0)
    errors, losses, start = [], [], time.perf_counter()
    for train, test in folds.split(X, y):
        model.fit(X.iloc[train], y[train])
        if is_regression(y):
            errors.append(np.sqrt(np.mean((model.predict(X.iloc[test]) - y[test]) ** 2)) / y.std())
        else:
            probabilities = model.predict_proba(X.iloc[test])
            errors.append(np.mean(model.classes_[probabilities.argmax(axis=1)] != y[test]))
            losses.append(log_loss(y[test], probabilities, labels=model.classes_))
    return np.mean(errors), np.mean(losses) if losses else np.nan, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    warnings.filterwarnings("ignore", ".*Maximum iterations")
    print(
        "| Table | Error | scikit-learn's | Log loss | scikit-learn's | Seconds | scikit-learn's |\n" + "|---" * 7 + "|"
    )
    results = []
    for name, X, y in tables(parser.parse_args().folder):
        ours(y).set_params(max_iter=1).fit(X, y).predict(X)  # Compiles what is not cached yet.
        results.append(np.column_stack([cross_validate(make(y), X, y) for make in (ours, theirs)]))
        print(
            f"| {name} | " + " | ".join(f"{v:.3g}".replace("nan", "") for v in results[-1].ravel()) + " |", flush=True
        )
    errors, losses, seconds = np.transpose(results, (1, 2, 0))
    error, loss = (np.exp(np.nanmean(np.log(np.divide(*np.maximum(pair, 1e-3))))) for pair in (errors, losses))
    print(f"\nRatios: error {error:.3f}, log loss {loss:.3f}, total time {np.divide(*seconds.sum(axis=1)):.2f}")


if __name__ == "__main__":
    main()
