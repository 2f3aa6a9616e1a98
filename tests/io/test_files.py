import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import fastnn
from fastnn import SOM, Hopfield, MLPClassifier, MLPForecaster, NetworkSearch, load, save
from fastnn.data.archive import read_archive, write_archive
from fastnn.io.models import MODELS

from ..every_model import FITS, LABELS, SERIES, STATES, TABLE, X, answers, fitted

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastnn"


def again(model, path):
    save(model, path)
    return load(path)


def test_every_model_can_be_saved_and_is_tested():
    public = {
        kind
        for name in fastnn.__all__
        if isinstance(kind := getattr(fastnn, name), type) and issubclass(kind, BaseEstimator)
    }
    assert public == set(MODELS.values())
    assert {kind.__name__ for kind in public} <= set(FITS) <= {file.stem for file in SAVED.glob("*/*.fastnn")}


@pytest.mark.parametrize("name", FITS)
def test_a_model_comes_back_whole(name, path):
    loaded = again(model := fitted(name), path)
    np.testing.assert_array_equal(answers(loaded), answers(model))
    assert vars(loaded).keys() == vars(model).keys()
    first = path.read_bytes()
    save(loaded, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize("file", sorted(SAVED.glob("1/*.fastnn")), ids=lambda file: file.stem)
def test_files_of_the_first_release_with_a_format_open(file):
    np.testing.assert_allclose(answers(load(file)), np.load(file.with_name("answers.npz"))[file.stem], atol=1e-4)


def test_learning_goes_on_as_without_the_break(path):
    network = MLPClassifier(random_state=np.random.RandomState(0)).partial_fit(
        TABLE, LABELS, classes=sorted(set(LABELS))
    )
    cases = [
        (network, TABLE, LABELS),
        (SOM(random_state=np.random.default_rng(0)).partial_fit(X), X),
        (Hopfield().fit(STATES[:2]), STATES[2:4]),
    ]
    for model, *data in cases:
        loaded = again(model, path)
        np.testing.assert_array_equal(answers(loaded.partial_fit(*data)), answers(model.partial_fit(*data)))
    assert again(SOM((2, 5)), path).get_params() == SOM((2, 5)).get_params()


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(1900, 1980, name="year"),
        pd.date_range("2020-10-23", periods=80, freq="h", tz="Europe/Oslo"),
        pd.period_range("2000", periods=80, freq="Q"),
        pd.timedelta_range("0s", periods=80, freq="15min"),
        pd.date_range("2020-01-15", periods=80, freq=pd.DateOffset(months=1)),
        pd.date_range("2020-01-01", periods=80, freq=pd.offsets.CustomBusinessDay(holidays=["2020-04-23"])),
        pd.date_range("2020-01-01 08:00", periods=80, freq=pd.offsets.BusinessHour(start="08:00"), tz="UTC"),
    ],
)
def test_a_forecaster_keeps_its_dates_and_regressors(index, path):
    model = MLPForecaster(4, random_state=0).fit(SERIES.set_axis(index), X[:, :1])
    expected = model.predict_interval(4, X[:4, :1])[0]
    pd.testing.assert_series_equal(again(model, path).predict_interval(4, X[:4, :1])[0], expected)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    save(SOM(), path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"In scoring: a function cannot be saved"):
        save(NetworkSearch(MLPClassifier(), scoring=lambda *_: 0), path)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="Bad file"):
        save(fitted("SOM"), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_truncated_foreign_and_newer_files(path):
    whole = (SAVED / "1/SOM.fastnn").read_bytes()
    np.savez(other := path.with_suffix(".npz"), X)
    for content in b"", whole[:-1], whole[: len(whole) // 2], pickle.dumps(SOM()), other.read_bytes():
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is not a fastnn model, or is truncated"):
            load(path)
    write_archive(path, "fastnn model", 99, None, {})
    with pytest.raises(ValueError, match="version 99, and needs a newer fastnn"):
        load(path)


def test_a_changed_byte_is_found_or_harmless(path):
    whole, expected = (file := SAVED / "1/SOM.fastnn").read_bytes(), answers(load(file))
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            model = load(path)
        except ValueError:
            continue
        np.testing.assert_array_equal(answers(model), expected)


def test_no_pickle_is_run_and_no_large_file_is_read(path, monkeypatch):
    document = json.dumps({"format": "fastnn model", "version": 1, "content": {"array": "0"}})
    for array, message in (np.array([print], object), "allow_pickle"), (np.zeros(10**6), "would expand to 8,000"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("document.json", document)
            with archive.open("0.npy", "w") as member:
                np.save(member, array)
        with pytest.raises(ValueError, match=message):
            load(path, max_bytes=10**6)
    save(Hopfield("hebb").fit(np.arange(10**4)[None] % 2), path)
    with pytest.raises(ValueError, match="would expand past"):
        load(path, max_bytes=10**6)


@pytest.mark.parametrize(
    "name",
    [
        "SOM",
        "Hopfield",
        "Hopfield-storkey",
        "DenseHopfield-real",
        "MLPRegressor",
        "LPMaskClassifier",
        "UpstartClassifier",
    ],
)
def test_an_array_of_another_shape_or_with_wild_indices_is_refused_or_unused(name, path):
    content, arrays, _ = read_archive(file := SAVED / f"1/{name}.fastnn", "fastnn model", 1)
    expected, n_refused = answers(load(file)), 0
    for key, array in arrays.items():
        wild = [array + 10**6, -1 - array] if array.dtype == np.intp else []
        for changed in array[:-1], array[..., :-1], array[None], array.astype(np.complex128), *wild:
            write_archive(path, "fastnn model", 1, content, arrays | {key: changed})
            try:
                model = load(path)
            except ValueError:
                n_refused += 1
                continue
            np.testing.assert_allclose(answers(model), expected, atol=0.01)
    assert n_refused >= 2 * len(arrays)


def test_unusual_column_names_and_the_choice_of_output(path):
    names = [pd.Timestamp("2020-01-01"), pd.Period("2020Q1"), pd.Interval(0.5, 1)]
    model = SOM((2, 2)).set_output(transform="pandas").fit(table := pd.DataFrame(X, columns=names))
    pd.testing.assert_frame_equal(again(model, path).transform(table[names[::-1]]), model.transform(table))
