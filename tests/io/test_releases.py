"""What a release saved opens for ever, answers the same, and goes on learning."""

import lzma
import pickle
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import fastnn
from fastnn.data.checkpoints import Journal

from ..every_model import TABLE
from .states import INTERRUPTED_FITS, MODEL_STATES, fit_with_checkpoint, life_of, observed

pytestmark = pytest.mark.filterwarnings("ignore")
RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("saved/*/expected.xz"))


@cache
def unpacked(file):
    return pickle.loads(lzma.decompress(file.read_bytes()))


def saved_files(suffix):
    files = [file for release in RELEASES for file in sorted(release.glob(f"*.{suffix}"))]
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}-{file.stem}")


def unpickled(release, name, folder):
    return pickle.loads(unpacked(release / "pickles.xz")[name])


def assert_same(arrays, expected):
    assert arrays.keys() == expected.keys()
    for name, array in arrays.items():
        if array.dtype.kind == "U":
            assert array.tolist() == expected[name], name
        else:  # Another processor rounds in another order.
            np.testing.assert_allclose(array.ravel(), np.ravel(expected[name]), rtol=1e-4, atol=1e-4, err_msg=name)


@saved_files("fastnn")
@pytest.mark.parametrize("form", ["file", "pickle"])
def test_a_saved_model(file, form, tmp_path):
    model = fastnn.load(file) if form == "file" else unpickled(file.parent, file.stem, tmp_path)
    assert_same(life_of(model, MODEL_STATES[file.stem]), unpacked(file.with_name("expected.xz"))[file.stem])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_models_inside_other_objects(release, tmp_path):
    expected = unpacked(release / "expected.xz")["Pipeline"]
    np.testing.assert_allclose(unpickled(release, "Pipeline", tmp_path).predict_proba(TABLE), expected, atol=1e-4)
    judgement = unpickled(release, "Judgement", tmp_path)
    assert "logistic regression" in str(judgement)
    assert len(judgement.model.predict(TABLE)) == len(TABLE)


@saved_files("checkpoint")
def test_a_checkpoint_resumes(file, tmp_path, monkeypatch):
    writings, write = [], Journal.write
    monkeypatch.setattr(Journal, "write", lambda *arguments: writings.append(write(*arguments)))
    expected = observed(fit_with_checkpoint(file.stem, tmp_path / "unbroken"))
    n_left = len(writings) - INTERRUPTED_FITS[file.stem][1]
    writings.clear()
    resumed = observed(fit_with_checkpoint(file.stem, shutil.copy(file, tmp_path)))
    assert_same(resumed, {name: array.tolist() for name, array in expected.items()})
    assert len(writings) == n_left
