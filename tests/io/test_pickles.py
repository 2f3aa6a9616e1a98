"""A pickle holds the same state as a file, and whatever else the user has set."""

import copy
import io
import pickle

import numpy as np
import pytest

import fastnn
from fastnn.schema.migrations import VERSION

from ..every_model import SMALL, X
from .states import MODEL_STATES

pytestmark = pytest.mark.filterwarnings("ignore")


class TaggedMap(fastnn.SOM):
    def __init__(self, shape=(2, 3), tag="plain"):
        super().__init__(shape)
        self.tag = tag


class PlainlyPickledMap(fastnn.SOM):
    def __getstate__(self):
        return self.__dict__.copy()


class ForgetfulMap(fastnn.SOM):
    def __getstate__(self):
        state = super().__getstate__()
        del state["handle"]
        return state


def modules_named_by(content):
    modules = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Unpickler(io.BytesIO(content)).load()
    return modules


@pytest.mark.parametrize("name", MODEL_STATES)
def test_a_pickle_names_no_private_module(name):
    modules = modules_named_by(pickle.dumps(MODEL_STATES[name].make()))
    assert {module for module in modules if module.startswith("fastnn")} == {"fastnn"}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_subclasses_and_added_attributes_are_kept(duplicate):
    som = TaggedMap(tag="mine").fit(X)
    som.note_, som._private = "checked", [1, 2]
    other = duplicate(som)
    assert (type(other), other.tag, other.note_, other._private) == (TaggedMap, "mine", "checked", [1, 2])
    np.testing.assert_array_equal(other.predict(X), som.predict(X))


def test_a_deep_copy_learns_on_its_own():
    model = fastnn.MLPRegressor(hidden_layer_sizes=3, random_state=0).partial_fit(X, X[:, 0])
    before = model.predict(X)
    other = copy.deepcopy(model).partial_fit(X, X[:, 0])
    np.testing.assert_array_equal(model.predict(X), before)
    np.testing.assert_array_equal(other.predict(X), model.partial_fit(X, X[:, 0]).predict(X))


def test_a_newer_pickle_is_refused(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("fastnn.schema.estimator.VERSION", VERSION + 1)
        content = pickle.dumps(fastnn.SOM())
    with pytest.raises(ValueError, match="needs a newer fastnn"):
        pickle.loads(content)


def test_an_argument_that_is_newer_than_the_pickle_takes_its_default():
    model = fastnn.MLPRegressor(alpha=0.5)
    expected = model.get_params()
    del model.huber_delta
    assert pickle.loads(pickle.dumps(model)).get_params() == expected


@pytest.mark.parametrize("kind", [PlainlyPickledMap, ForgetfulMap])
def test_a_subclass_with_its_own_state(kind):
    som = kind((2, 2)).fit(X)
    som.handle = 1
    other = pickle.loads(pickle.dumps(som))
    np.testing.assert_array_equal(other.predict(X), som.predict(X))
    assert hasattr(other, "handle") == (kind is PlainlyPickledMap)


@pytest.mark.parametrize("model", [fastnn.MLPClassifier(**SMALL), fastnn.CascadeClassifier(1)])
def test_renamed_classes_are_predicted_and_kept(model):
    expected = np.where(model.fit(X, X[:, 0] > 0).predict(X), "yes", "no")
    model.classes_ = np.array(["no", "yes"])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_an_assigned_target_mean_is_added_and_kept():
    model = fastnn.MLPRegressor(**SMALL).fit(X, X[:, 0])
    expected = model.predict(X) + 100
    model.target_mean_ = model.target_mean_ + 100
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), expected)
