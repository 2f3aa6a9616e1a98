import numpy as np
import pytest
from sklearn.base import clone

from fastnn import SOM, Checkpoint, MLPClassifier, MLPRegressor
from fastnn.data import out_of_core
from fastnn.data.checkpoints import CheckpointFile

from .data.sources.tables import clusters

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = clusters(3000)
ADAPTIVE = {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2}


def crash_after(n_writings, monkeypatch):
    write, calls = CheckpointFile.write, []

    def crashing(*arguments):
        write(*arguments)
        calls.append(1)
        if len(calls) >= n_writings:
            raise SystemError

    monkeypatch.setattr(CheckpointFile, "write", crashing)
    return calls


@pytest.mark.parametrize("is_out_of_core", [False, True])
@pytest.mark.parametrize(
    ("model", "n_writings"),
    [
        (SOM((6, 5)), 7),
        (SOM((6, 5), init="sample", random_state=0), 33),
        (SOM((6, 5), algorithm="online", n_epochs=4, random_state=0), 2),
        (MLPClassifier(8, max_iter=9, n_networks=3, random_state=0, n_threads=2), 14),
        (MLPClassifier(8, max_iter=40, dropout=0.1, random_state=0, **ADAPTIVE), 3),
    ],
)
def test_a_resumed_fit_gives_the_same_bits(model, n_writings, is_out_of_core, tmp_path, monkeypatch):
    def learned(model):
        parts = (
            [model.weights_, model.training_curve_] if isinstance(model, SOM) else [*model.coefs_, model.loss_curve_]
        )
        return np.concatenate(parts, axis=None)

    monkeypatch.setattr(out_of_core, "WINDOW_BYTES", 2**14)
    np.save(tmp_path / "X", X)
    rows, checkpoint = np.load(tmp_path / "X.npy", "r" if is_out_of_core else None), Checkpoint(tmp_path / "state", 0)
    with monkeypatch.context() as patch:
        whole = crash_after(np.inf, patch)
        clone(model).fit(rows, Y, checkpoint=checkpoint)
    with monkeypatch.context() as patch:
        crash_after(n_writings, patch)
        with pytest.raises(SystemError):
            clone(model).fit(rows, Y, checkpoint=checkpoint)
    with pytest.raises(ValueError, match="other arguments or data"):
        clone(model).fit(rows + 1, Y, checkpoint=checkpoint)
    if not isinstance(model, SOM):
        with pytest.raises(ValueError, match="other arguments or data"):
            clone(model).fit(rows, Y[::-1], checkpoint=checkpoint)
    rest = crash_after(np.inf, monkeypatch)
    resumed = clone(model).fit(rows, Y, checkpoint=checkpoint)
    np.testing.assert_array_equal(learned(resumed), learned(clone(model).fit(rows, Y)))
    assert len(rest) <= len(whole) - n_writings
    assert not checkpoint.path.exists()


def test_another_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(ValueError, match="is not a fastnn checkpoint"):
        SOM().fit(X, checkpoint=path)
    assert path.read_text() == "mine"


def test_a_fit_with_another_loss_does_not_resume(tmp_path, monkeypatch):
    model = MLPRegressor(hidden_layer_sizes=2, max_iter=3, preprocess=False, random_state=0)
    checkpoint = Checkpoint(tmp_path / "state", 0)
    crash_after(1, monkeypatch)
    with pytest.raises(SystemError):
        model.fit(X, abs(X[:, 0]), checkpoint=checkpoint)
    with pytest.raises(ValueError, match="a fit with other arguments"):
        model.set_params(loss="poisson").fit(X, abs(X[:, 0]), checkpoint=checkpoint)
    assert (tmp_path / "state").exists()
