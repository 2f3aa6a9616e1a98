"""The pieces from which a schema is put together. Each turns one kind of object into plain values, and back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from sklearn.base import BaseEstimator

# What a file holds is not known until it has been checked.
Plain: TypeAlias = Any
State: TypeAlias = dict[str, Plain]


def model_state(attributes: State, fitted: State) -> State:
    """A model's state, from its fitted keys and its other attributes. An argument's name has no outer underscore."""
    arguments = {name: value for name, value in attributes.items() if name == name.strip("_")}
    extra = {name: value for name, value in attributes.items() if name not in arguments}
    return {"arguments": arguments, "fitted": fitted, "extra": extra}


@dataclass
class Loading:
    """How carefully to load. A pickle is trusted, since it could run any code anyway; a file is not."""

    is_trusted: bool
    max_bytes: float = math.inf
    n_bytes: int = 0

    def reserve(self, n_bytes: int) -> None:
        """Count memory that is about to be taken."""
        self.n_bytes += n_bytes
        if not 0 <= self.n_bytes <= self.max_bytes:
            raise ValueError(f"it would expand past the limit of max_bytes={self.max_bytes:,}")


class Schema(ABC):
    @abstractmethod
    def dump(self, value: Plain) -> Plain: ...

    @abstractmethod
    def load(self, plain: Plain, loading: Loading) -> Plain: ...


class Field(NamedTuple):
    """The attribute behind a key. Without a schema, its value is plain already. None is always kept as it is."""

    attribute: str
    schema: Schema | None = None

    def dump(self, owner: object) -> Plain:
        value = getattr(owner, self.attribute)
        return value if self.schema is None or value is None else self.schema.dump(value)

    def load(self, plain: Plain, loading: Loading) -> Plain:
        return plain if self.schema is None or plain is None else self.schema.load(plain, loading)


# By stable key. A string is the name of an attribute whose value is plain already.
Fields: TypeAlias = dict[str, str | Field]


def _as_fields(fields: Mapping[str, str | Field]) -> dict[str, Field]:
    return {key: Field(field) if isinstance(field, str) else field for key, field in fields.items()}


class Record(Schema):
    """A class whose constructor takes its attributes by name. `fields` maps stable keys to those."""

    def __init__(self, kind: type, fields: Mapping[str, str | Field], check: Callable | None = None) -> None:
        self.kind = kind
        self._fields = _as_fields(fields)
        self._check = check

    def dump(self, value: object) -> State:
        return {key: field.dump(value) for key, field in self._fields.items()}

    def load(self, plain: State, loading: Loading) -> Plain:
        value = self.kind(**{field.attribute: field.load(plain[key], loading) for key, field in self._fields.items()})
        if self._check is not None and not loading.is_trusted:
            self._check(value)
        return value


@dataclass(frozen=True)
class Converted(Schema):
    """An object that is padded for one processor's vectors. It is saved as a record, and laid out again on loading."""

    kind: type
    record: Record
    to_record: Callable
    from_record: Callable
    n_bytes: Callable[..., int]  # What `from_record` will take.

    def dump(self, value: object) -> State:
        return self.record.dump(self.to_record(value))

    def load(self, plain: State, loading: Loading) -> Plain:
        record = self.record.load(plain, loading)
        loading.reserve(self.n_bytes(record))
        return self.from_record(record)


@dataclass(frozen=True)
class ListOf(Schema):
    item: Schema

    def dump(self, value: list) -> list:
        return [self.item.dump(item) for item in value]

    def load(self, plain: list, loading: Loading) -> list:
        return [self.item.load(item, loading) for item in plain]


class OneOf(Schema):
    """One of several classes, whose stable name is kept under the key "kind"."""

    def __init__(self, **choices: Record | Converted) -> None:
        self._choices = choices
        self._names = {schema.kind: name for name, schema in choices.items()}

    def dump(self, value: object) -> State:
        name = self._names[type(value)]
        return {"kind": name} | self._choices[name].dump(value)

    def load(self, plain: State, loading: Loading) -> Plain:
        return self._choices[plain["kind"]].load(plain, loading)


class ModelSchema:
    """The fitted attributes of the estimator with this public name. Any of them may be absent.

    After loading, `restore` sets the `derived` attributes, which are not saved.
    """

    def __init__(
        self,
        name: str,
        fields: Mapping[str, str | Field],
        check: Callable[[BaseEstimator], None],
        derived: tuple[str, ...] = (),
        restore: Callable[[BaseEstimator, Loading], None] | None = None,
    ) -> None:
        self.name = name
        self._fields = _as_fields(fields)
        self._check = check
        self._restore = restore
        self.attributes = {field.attribute for field in self._fields.values()} | set(derived)

    def dump(self, model: BaseEstimator) -> State:
        return {key: field.dump(model) for key, field in self._fields.items() if field.attribute in vars(model)}

    def load(self, model: BaseEstimator, fitted: State, loading: Loading) -> None:
        if not fitted:
            return
        for key, plain in fitted.items():
            field = self._fields[key]
            setattr(model, field.attribute, field.load(plain, loading))
        if not loading.is_trusted:
            self._check(model)
        if self._restore is not None:
            self._restore(model, loading)
