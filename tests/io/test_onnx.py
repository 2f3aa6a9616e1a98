import numpy as np
import onnxruntime
import pytest
from scipy import sparse

from fastnn import SOM, MLPClassifier, MLPRegressor, to_onnx

from ..every_model import LABELS, TABLE, X

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def run(model, inputs, **options):
    return onnxruntime.InferenceSession(to_onnx(model, **options).SerializeToString()).run(None, inputs)


@pytest.mark.parametrize("y", [LABELS, X[:, 0] > 0, np.arange(80) % 4 * 10, X > 0, np.zeros(80, int)])
def test_a_classifier_on_a_raw_table(y):
    model = MLPClassifier(random_state=0).fit(TABLE.assign(c=TABLE.c + 1e9), y)
    new = TABLE.assign(a=20 * TABLE.a, c=TABLE.c + 1e9, kind=np.resize(["y", "new", None, "x"], 80))
    inputs = {"X": new[list("abc")].to_numpy(), "category:kind": new.kind.fillna("").to_numpy(object)}
    labels, probabilities = run(model, inputs)
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-5)
    np.testing.assert_array_equal(labels, model.predict(new))


@pytest.mark.parametrize("y", [5 + X[:, 0], 100 * X**2])
@pytest.mark.parametrize(
    "options",
    [
        {"activation": "tanh", "loss": "poisson"},
        {"activation": "logistic", "dtype": "float64"},
        {"activation": "identity", "preprocess": False},
        {"hidden_layer_sizes": ()},
    ],
)
def test_a_regressor(options, y):
    for rows in X, sparse.csr_array(X):
        model = MLPRegressor(max_iter=5, random_state=0, **options).fit(rows, y)
        (predicted,) = run(model, {"X": X.astype(np.float32)}, dtype="float32")
        np.testing.assert_allclose(predicted, model.predict(X), rtol=1e-4, atol=1e-3)


def test_only_categories_and_other_models():
    model = MLPClassifier(random_state=0).fit(TABLE[["kind"]], LABELS)
    _, probabilities = run(model, {"category:kind": np.array(["x", "y", ""], object)})
    np.testing.assert_allclose(probabilities, model.predict_proba(TABLE[["kind"]][:3]), atol=1e-5)
    with pytest.raises(TypeError, match="got SOM"):
        to_onnx(SOM())
