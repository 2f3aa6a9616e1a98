"""Every model in a range of states, and what can be seen of it from outside.

`python -m tests.io.states FOLDER` saves them all with the installed fastnn. Do that once for each new format version,
and never write a folder again. So this file may use only public names, and a state that is changed needs a new name.
"""

import lzma
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.cluster import AgglomerativeClustering
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastnn as f

from ..every_model import FITS, LABELS, SERIES, SMALL, STATES, TABLE, X

NUMBERS = TABLE[list("abc")]
SPARSE = sparse.csr_array(X * (X > 0))
CLASSES = sorted(set(LABELS))
WEIGHTS = 1 + np.arange(80) % 3
WARM = SMALL | {"warm_start": True, "early_stopping": False}
# Sums of whole numbers are exact, so every processor knows a checkpoint's data for the same.
WHOLE = np.round(8 * X)
PUBLIC_NUMBERS = (
    *("weights_", "scale_", "sigma_", "n_epochs_", "training_curve_", "n_rows_seen_", "unit_clusters_"),
    *("class_counts_", "patterns_", "thresholds_", "unstable_patterns_", "beta_", "n_features_in_", "n_parameters_"),
    *("loss_curve_", "validation_loss_curve_", "validation_scores_", "best_validation_score_", "loss_", "best_loss_"),
    *("n_iter_", "t_", "n_layers_", "n_outputs_", "n_networks_", "hidden_layer_sizes_", "target_mean_"),
    *("target_scale_", "lags_", "season_length_", "fitted_values_", "n_masks_", "outliers_", "support_"),
    *("threshold_", "best_index_", "n_units_"),
)
PUBLIC_TEXTS = (
    *("classes_", "feature_names_in_", "input_names_", "out_activation_", "kind_", "transformation_", "columns_"),
    *("best_params_", "note_"),
)


class State(NamedTuple):
    make: Callable
    rows: object = None  # What it answers; by default as many columns of the table as it has.
    learn: Callable | None = None  # How it goes on learning.


def clustered_map():
    som = f.SOM((4, 4), toroidal=True, n_epochs=3, scale="robust").set_output(transform="pandas").fit(NUMBERS)
    som.cluster_units(AgglomerativeClustering(3))
    som.note_ = "the user's own"
    return som


def with_new_weights():
    model = f.MLPRegressor(**WARM).fit(X, X[:, 0])
    model.coefs_ = [np.round(weights, 1) for weights in model.coefs_]
    return model


def after_an_interval():
    model = f.MLPForecaster(4, hidden_layer_sizes=2, n_networks=2, random_state=0).fit(SERIES.to_numpy(), TABLE)
    model.predict_interval(3, TABLE[:3])
    return model


def more_rows(model):
    return model.partial_fit(X[::-1])


def more_labels(model):
    return model.partial_fit(TABLE[::-1], LABELS[::-1])


def more_patterns(model):
    return model.partial_fit(~STATES[:1, ::-1])


MODEL_STATES = {name: State(fit) for name, fit in FITS.items()} | {
    "SOM": State(FITS["SOM"], learn=more_rows),
    "SOM-clustered": State(clustered_map, learn=more_rows),
    "SOM-online": State(
        lambda: f.SOM(5, algorithm="online", n_epochs=2, metric="manhattan", random_state=0).fit(X, None, WEIGHTS),
        learn=lambda model: model.partial_fit(X, None, WEIGHTS),
    ),
    "SOM-stream": State(lambda: f.SOM((2, 3, 2), schedule_rows=500, random_state=0).partial_fit(X), learn=more_rows),
    "SOM-start": State(lambda: f.SOM(init=X[:6].reshape(2, 3, 3), n_epochs=0, random_state=0).fit(X), learn=more_rows),
    "SOM-sparse": State(lambda: f.SOM((3, 3), metric="cosine", neighborhood="bubble").fit(SPARSE), SPARSE),
    "SOM-unfitted": State(lambda: f.SOM((2, 2), n_epochs=2, random_state=0), learn=lambda model: model.fit(X)),
    "Hopfield": State(FITS["Hopfield"], learn=more_patterns),
    "Hopfield-hebb": State(FITS["Hopfield-hebb"], learn=lambda model: model.forget(0)),
    "Hopfield-storkey": State(FITS["Hopfield-storkey"], learn=more_patterns),
    "Hopfield-incremental": State(lambda: f.Hopfield("incremental", random_state=0).fit(STATES), learn=more_patterns),
    "Hopfield-weights": State(lambda: f.Hopfield.from_weights(np.sign(X @ X.T) - np.eye(80), random_state=0), X.T > 0),
    "DenseHopfield-polynomial": State(lambda: f.DenseHopfield("polynomial").fit(STATES)),
    "MLPClassifier": State(FITS["MLPClassifier"], learn=lambda m: more_labels(m.set_params(early_stopping=False))),
    "MLPClassifier-young-stream": State(
        lambda: f.MLPClassifier(3, random_state=0).partial_fit(TABLE[:30], LABELS[:30], classes=CLASSES),
        learn=more_labels,
    ),
    "MLPClassifier-binary": State(
        lambda: f.MLPClassifier(**WARM, class_weight="balanced", solver="sgd").fit(X, X[:, 0] > 0.5),
        learn=lambda model: model.fit(X, X[:, 0] > 0.3),
    ),
    "MLPClassifier-multilabel": State(
        lambda: f.MLPClassifier(**WARM, activation="tanh").fit(X, X > 0), learn=lambda m: m.partial_fit(X, X > 0.2)
    ),
    "MLPClassifier-sparse": State(
        lambda: f.MLPClassifier(**WARM).fit(SPARSE, LABELS), SPARSE, lambda model: model.partial_fit(SPARSE, LABELS)
    ),
    "MLPClassifier-validated": State(lambda: f.MLPClassifier(**SMALL).fit(X, LABELS, X_val=X[:9], y_val=LABELS[:9])),
    "MLPClassifier-unfitted": State(lambda: f.MLPClassifier(**SMALL), learn=lambda model: model.fit(X, LABELS)),
    "MLPRegressor-young-stream": State(
        lambda: f.MLPRegressor(hidden_layer_sizes=3, random_state=0).partial_fit(TABLE[:30], X[:30, 0]),
        learn=lambda model: model.partial_fit(TABLE, 3 * X[:, 0]),
    ),
    "MLPRegressor-poisson": State(
        lambda: f.MLPRegressor("poisson", **WARM).fit(X, WEIGHTS), learn=lambda model: model.partial_fit(X, WEIGHTS)
    ),
    "MLPRegressor-huber": State(
        lambda: f.MLPRegressor("huber", **WARM, huber_delta=0.3).fit(X, X**3), learn=lambda model: model.fit(X, X**3)
    ),
    "MLPRegressor-lbfgs": State(
        lambda: f.MLPRegressor(**WARM, solver="lbfgs", preprocess=False).fit(X, X[:, 1]),
        learn=lambda model: model.fit(X, X[:, 1]),
    ),
    "MLPRegressor-new-weights": State(with_new_weights, learn=lambda model: model.fit(X, X[:, 0])),
    "MLPForecaster-regressors": State(after_an_interval),
    "LPMaskClassifier-binary": State(lambda: f.LPMaskClassifier("linear", penalty=0.01).fit(X, X[:, 0] > X[:, 1])),
    "NetworkSearch-classes": State(
        lambda: f.NetworkSearch(f.MLPClassifier(**SMALL), {"alpha": [0.1, 1]}, criterion="aic").fit(TABLE, LABELS)
    ),
    "PrunedMLP-regression": State(lambda: f.PrunedMLP(f.MLPRegressor(**SMALL), "inputs").fit(TABLE, X[:, 1])),
    "PrunedMLP-unfitted": State(lambda: f.PrunedMLP(f.MLPRegressor(**SMALL), "units")),
    "CascadeClassifier-binary": State(lambda: f.CascadeClassifier(1, random_state=0).fit(X, X[:, 0] > 0)),
}

# Each is stopped after so many writings of its checkpoint.
INTERRUPTED_FITS = {
    "SOM-batch": (lambda: f.SOM((3, 3), n_epochs=6, init=WHOLE[:9], random_state=0), 3),
    "SOM-default": (lambda: f.SOM((3, 3), random_state=0), 25),
    "SOM-online": (lambda: f.SOM((3, 3), algorithm="online", n_epochs=4, random_state=0), 2),
    "MLPClassifier": (lambda: f.MLPClassifier(**SMALL, n_networks=2, n_threads=1), 8),
    "MLPRegressor": (lambda: f.MLPRegressor("huber", **SMALL, solver="sgd"), 2),
}


def fit_with_checkpoint(name, path):
    model = INTERRUPTED_FITS[name][0]()
    y = LABELS if is_classifier(model) else WHOLE[:, 0]
    return model.fit(WHOLE, y, checkpoint=f.Checkpoint(path, 0))


def answers_of(model, rows):
    if hasattr(model, "recall"):
        usual = X + 0.1 if model.n_features_in_ == 3 else STATES ^ np.eye(7, 10, dtype=bool)
        return model.recall(usual if rows is None else rows)
    if hasattr(model, "predict_interval"):
        future = TABLE[:3] if hasattr(model, "n_features_in_") else None
        return [model.predict(3, future), *model.predict_interval(3, future)]
    if rows is None:
        rows = TABLE if model.n_features_in_ == 4 else NUMBERS if hasattr(model, "feature_names_in_") else X
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    result = getattr(model, method)(rows)
    return result == "low" if result.dtype == object else result


def observed(model, rows=None):
    """A fitted model's answers and public attributes, as arrays by name."""
    arrays = {}
    if not any(hasattr(model, name) for name in PUBLIC_NUMBERS):
        return arrays
    arrays["answers"] = np.asarray(answers_of(model, rows), float)
    for name in PUBLIC_NUMBERS + PUBLIC_TEXTS:
        if (value := getattr(model, name, None)) is not None:
            arrays[name] = np.asarray(value, float if name in PUBLIC_NUMBERS else str)
    return arrays


def life_of(model, state):
    """All that is observed of a model now, and after it has learned more."""
    arrays = observed(model, state.rows)
    if state.learn:
        arrays |= {f"later {name}": array for name, array in observed(state.learn(model), state.rows).items()}
    return arrays


def write_checkpoint(name, path):
    replace, writings = Path.replace, []

    def replace_and_count(*arguments):
        replace(*arguments)
        writings.append(1)
        if len(writings) == INTERRUPTED_FITS[name][1]:
            raise SystemError

    with mock.patch.object(Path, "replace", replace_and_count), suppress(SystemError):
        fit_with_checkpoint(name, path)
    assert path.exists()


def write_all(folder):
    folder.mkdir()
    expected, pickles = {}, {}
    for name, state in MODEL_STATES.items():
        model = state.make()
        f.save(model, folder / f"{name}.fastnn")
        pickles[name] = pickle.dumps(model)
        expected[name] = {key: array.tolist() for key, array in life_of(model, state).items()}
    pipeline = make_pipeline(FunctionTransformer(), f.MLPClassifier(**SMALL)).fit(TABLE, LABELS)
    pickles["Pipeline"] = pickle.dumps(pipeline)
    pickles["Judgement"] = pickle.dumps(f.judge(f.MLPClassifier(**SMALL), TABLE, LABELS))
    joblib.dump(pipeline, folder / "Pipeline.joblib", compress=3)
    expected["Pipeline"] = pipeline.predict_proba(TABLE).tolist()
    for name in INTERRUPTED_FITS:
        write_checkpoint(name, folder / f"{name}.checkpoint")
    (folder / "pickles.xz").write_bytes(lzma.compress(pickle.dumps(pickles)))
    (folder / "expected.xz").write_bytes(lzma.compress(pickle.dumps(expected)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_all(Path(sys.argv[1]))
