"""The base of every model: its state as plain values, and pickling through that state."""

import inspect
from typing import ClassVar, Self

from sklearn.base import BaseEstimator

from .migrations import VERSION, migrate
from .records import Loading, ModelSchema, State

_VERSION_KEY = "fastnn format"


class SavedEstimator(BaseEstimator):
    """A public subclass names its `_schema`, and sets `__module__` to "fastnn", the only module that pickles name."""

    _schema: ClassVar[ModelSchema]

    def __getstate__(self) -> State:
        return {_VERSION_KEY: VERSION} | dump_state(self)

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY, 1)  # Version 1 pickled the attributes as they were.
        if version > VERSION:
            raise ValueError(f"This pickle has format version {version}, and needs a newer fastnn than this one.")
        state = migrate(self._schema.name, state, version)
        # An argument that is newer than the pickle takes its default, as it does from a file.
        self.__dict__.update(_default_arguments(type(self)) | state["arguments"])
        self.__dict__.update(state["extra"])
        self._schema.load(self, state["fitted"], Loading(is_trusted=True))

    def __copy__(self) -> Self:
        """Shallow, where the default would go through the state."""
        copy = object.__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy


def _default_arguments(kind: type) -> State:
    public = next(base for base in kind.__mro__ if "_schema" in vars(base))
    parameters = inspect.signature(public).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def dump_state(model: SavedEstimator) -> State:
    """The arguments, the fitted state, and any extra attributes that scikit-learn, a subclass or the user has set."""
    unknown = {name: value for name, value in vars(model).items() if name not in model._schema.attributes}
    arguments = {name: value for name, value in unknown.items() if name == name.strip("_")}
    extra = {name: value for name, value in unknown.items() if name not in arguments}
    return {"arguments": arguments, "fitted": model._schema.dump(model), "extra": extra}
