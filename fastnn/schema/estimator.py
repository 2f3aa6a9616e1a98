"""The base of every model: its state as plain values, and pickling through that state."""

import inspect
from functools import cache
from typing import ClassVar, Self

from sklearn.base import BaseEstimator

from .migrations import VERSION, migrate
from .records import Loading, ModelSchema, State, model_state

_VERSION_KEY = "_fastnn_version"
_FITTED_KEY = "_fastnn_fitted"


class SavedEstimator(BaseEstimator):
    """A public subclass names its `_schema`, and sets `__module__` to "fastnn", the only module that pickles name."""

    _schema: ClassVar[ModelSchema]

    def __new__(cls, *arguments: object, **named_arguments: object) -> Self:
        model = super().__new__(cls)
        vars(model)[_VERSION_KEY] = VERSION  # For a subclass that pickles its `__dict__`.
        return model

    def __getstate__(self) -> State:
        """Flat, so that a subclass can add or drop attributes as it would with any estimator."""
        state = dump_state(self)
        return state["arguments"] | state["extra"] | {_VERSION_KEY: VERSION, _FITTED_KEY: state["fitted"]}

    def __setstate__(self, pickled: State) -> None:
        attributes = dict(pickled)
        version = attributes.pop(_VERSION_KEY, 1)
        if version > VERSION:
            raise ValueError(f"This pickle has format version {version}, and needs a newer fastnn than this one.")
        if version == 1:  # It is the attributes as they were.
            state = attributes
        else:
            fitted = attributes.pop(_FITTED_KEY, {})
            state = model_state(attributes, fitted)
        state = migrate(self._schema.name, state, version)
        kind: type = type(self)
        # An argument that is newer than the pickle takes its default, as it does from a file.
        self.__dict__.update(_default_arguments(kind) | state["arguments"] | state["extra"])
        self._schema.load(self, state["fitted"], Loading(is_trusted=True))

    def __copy__(self) -> Self:
        """Shallow, where the default would go through the state."""
        copy = object.__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy


@cache
def _default_arguments(kind: type) -> State:
    public = next(base for base in kind.__mro__ if "_schema" in vars(base))
    parameters = inspect.signature(public).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def dump_state(model: SavedEstimator) -> State:
    """The arguments, the fitted state, and any extra attributes that scikit-learn, a subclass or the user has set."""
    known = model._schema.attributes | {_VERSION_KEY}
    others = {name: value for name, value in vars(model).items() if name not in known}
    return model_state(others, model._schema.dump(model))
