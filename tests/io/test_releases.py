"""What a release saved opens for ever, answers the same, and goes on learning."""

import lzma
import pickle
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import fastnn
from fastnn.data.archive import read_archive
from fastnn.data.checkpoints import CheckpointFile
from fastnn.schema.estimator import dump_state
from fastnn.schema.migrations import VERSION

from ..every_model import STATES, TABLE
from .states import INTERRUPTED_FITS, MODEL_STATES, fit_with_checkpoint, life_of, observed

pytestmark = pytest.mark.filterwarnings("ignore")
SAVED = Path(__file__).with_name("saved")
RELEASES = sorted(file.parent for file in SAVED.glob("*/expected.xz"))


@cache
def unpacked(file):
    return pickle.loads(lzma.decompress(file.read_bytes()))


def saved_files(suffix):
    files = [file for release in RELEASES for file in sorted(release.glob(f"*.{suffix}"))]
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parent.name}-{file.stem}")


def unpickled(release, name, folder):
    (folder / name).write_bytes(unpacked(release / "pickles.xz")[name])
    return fastnn.load_pickle(folder / name)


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
    dumped = fastnn.load_pickle(release / "Pipeline.joblib")
    np.testing.assert_allclose(dumped.predict_proba(TABLE), expected, atol=1e-4)
    judgement = unpickled(release, "Judgement", tmp_path)
    assert "logistic regression" in str(judgement)
    assert len(judgement.model.predict(TABLE)) == len(TABLE)


@pytest.mark.parametrize("name", ["SOM", "Hopfield-hebb", "DenseHopfield", "BrainStateInABox"])
def test_the_maps_and_memories_of_0_2_need_no_special_loader(name):
    model = pickle.loads(unpacked(SAVED / "0.2.1/pickles.xz")[name])
    assert_same(life_of(model, MODEL_STATES[name]), unpacked(SAVED / "0.2.1/expected.xz")[name])


def test_results_and_functions_that_have_moved_since_0_2(tmp_path):
    def unpickled_name(module, name):
        (tmp_path / name).write_text(f"c{module}\n{name}\n.")  # Pickle's opcodes for one global.
        return fastnn.load_pickle(tmp_path / name)

    report = fastnn.Hopfield().fit(STATES).report(STATES)
    assert unpickled_name("fastnn.hopfield.recalling", "RecallReport") is type(report)
    assert unpickled_name("fastnn.selection.judging", "judge") is fastnn.judge
    assert unpickled_name("fastnn.data.chunks", "Chunks") is fastnn.Chunks


def key_paths(plain, path=""):
    if isinstance(plain, dict):
        return {path}.union(*(key_paths(value, f"{path}/{key}") for key, value in plain.items()))
    if isinstance(plain, list):
        return {path}.union(*(key_paths(value, path) for value in plain))
    return {path}


def keys_in(file):
    """Apart from the arguments: a new one takes its default."""
    paths = key_paths(read_archive(file, "fastnn model", VERSION, 2**30).content)
    return {path for path in paths if "/arguments/" not in path}


@pytest.mark.parametrize("name", MODEL_STATES)
def test_keys_change_only_with_the_version(name, tmp_path):
    """A failure calls for a migration, and for a folder of the new version from `python -m tests.io.states`."""
    fastnn.save(model := MODEL_STATES[name].make(), tmp_path / "now")
    assert keys_in(tmp_path / "now") == keys_in(SAVED / str(VERSION) / f"{name}.fastnn")
    assert dump_state(model)["extra"].keys() <= {"note_", "_sklearn_output_config"}, "The schema lacks an attribute."


@saved_files("checkpoint")
def test_a_checkpoint_resumes(file, tmp_path, monkeypatch):
    writings, write = [], CheckpointFile.write
    monkeypatch.setattr(CheckpointFile, "write", lambda *arguments: writings.append(write(*arguments)))
    expected = observed(fit_with_checkpoint(file.stem, tmp_path / "unbroken"))
    n_left = len(writings) - INTERRUPTED_FITS[file.stem][1]
    writings.clear()
    resumed = observed(fit_with_checkpoint(file.stem, shutil.copy(file, tmp_path)))
    assert_same(resumed, {name: array.tolist() for name, array in expected.items()})
    assert len(writings) == n_left
