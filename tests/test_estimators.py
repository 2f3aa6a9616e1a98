import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastnn import (
    SOM,
    CascadeClassifier,
    CascadeRegressor,
    LPMaskClassifier,
    MLPClassifier,
    MLPRegressor,
    NetworkSearch,
    PrunedMLP,
    SOMClassifier,
    UpstartClassifier,
)


def expected_failures(estimator):
    is_stochastic = getattr(estimator, "solver", None) != "lbfgs" and getattr(estimator, "algorithm", None) != "batch"
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, "Repeating rows changes their random order.") if is_stochastic else {}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        SOM(),
        SOM((4, 3), topology="hexagonal", algorithm="online", scale="robust", init="sample"),
        SOMClassifier(),
        MLPClassifier(),
        MLPRegressor(),
        MLPClassifier((10,), "tanh", solver="lbfgs", alpha=0.1, preprocess=False, max_iter=30),
        NetworkSearch(MLPClassifier(), {"hidden_layer_sizes": [8]}, cv=2),
        PrunedMLP(MLPRegressor(hidden_layer_sizes=2), "units"),
        CascadeClassifier(2, n_candidates=2),
        CascadeRegressor(2, n_candidates=2),
        UpstartClassifier(4, n_candidates=2),
        LPMaskClassifier("linear", penalty=0.003, max_masks=2),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(SOM(), MLPClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"som__shape": [(1, 1), (8, 6)]}, cv=3).fit(X, y)
    assert search.best_params_ == {"som__shape": (8, 6)}
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    "model",
    [
        SOM((15, 12), n_epochs=3, init="sample", random_state=0),
        SOM((15, 12), n_epochs=2, neighborhood="bubble", topology="hexagonal", metric="cosine", scale="standard"),
        SOM((6, 5), n_epochs=1, algorithm="online", random_state=0),
        MLPRegressor(hidden_layer_sizes=(70, 40), batch_size=256, max_iter=2, dropout=0.1, random_state=0),
        MLPRegressor(max_iter=1, n_networks=3, random_state=0),
    ],
)
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4)) @ rng.normal(size=(4, 30))
    X[rng.random(X.shape) < 0.002] = np.nan
    results = set()
    for n_threads in 1, 2, 3:
        fitted = clone(model).set_params(n_threads=n_threads).fit(X, np.nan_to_num(X[:, 0]))
        learned = fitted.weights_ if isinstance(model, SOM) else np.array(fitted.loss_curve_)
        results.add(learned.tobytes() + fitted.predict(X).tobytes())
    assert len(results) == 1


class ThresholdedMLP(MLPClassifier):
    def __init__(self, width=4):
        super().__init__((width,), max_iter=3, random_state=0)
        self.width = width

    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight)
        self.threshold_ = 0.0
        return self

    def predict(self, X):
        return self.predict_proba(X)[:, 1] >= self.threshold_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_subclass_of_an_mlp_has_members_of_its_own_kind():
    X = np.random.default_rng(0).normal(size=(100, 3))
    (member,) = ThresholdedMLP().fit(X, X[:, 0] > 0).estimators_
    assert member.predict(X).all()
