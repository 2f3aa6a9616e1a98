"""What every `fit` shares: all or nothing, a seed, a progress bar, and the check that it has been called."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..schema.records import Plain
from .types import RandomStateLike


@contextmanager
def all_or_nothing(model: BaseEstimator, afresh: bool = True) -> Iterator[None]:
    """Put the model back as it was if the block fails, which must therefore replace arrays and not change them.

    With `afresh`, the block starts from an unfitted model.
    """
    before = dict(vars(model))
    if afresh:
        for name in before:
            if name.endswith("_"):
                delattr(model, name)
    try:
        yield
    except BaseException:
        vars(model).clear()
        vars(model).update(before)
        raise


def fitted_property(path: str, doc: str) -> property:
    """A public attribute that lies at a dotted `path` in the fitted state. Assigning to it replaces that state."""
    holder, *fields = path.split(".")
    read = attrgetter(path)

    def get(model: BaseEstimator) -> object:
        check_fitted(model)
        return read(model)

    def assign(model: BaseEstimator, value: object) -> None:
        check_fitted(model)
        setattr(model, holder, _replaced(getattr(model, holder), fields, value))

    return property(get, assign, doc=doc)


def _replaced(record: Plain, fields: list[str], value: object) -> object:
    """A copy of nested named tuples or dataclasses, with one field changed."""
    if not fields:
        return value
    change = {fields[0]: _replaced(getattr(record, fields[0]), fields[1:], value)}
    return record._replace(**change) if hasattr(record, "_replace") else dataclasses.replace(record, **change)


def draw_seed(random_state: RandomStateLike) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**62))
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**32:
        return int(random_state)  # Seeding a RandomState would take longer than a small fit.
    return int(check_random_state(random_state).randint(2**62, dtype=np.int64))


def fixed_seed(random_state: RandomStateLike) -> int | None:
    """The seed, if it is one that every fit would use."""
    return int(random_state) if isinstance(random_state, int | np.integer) else None


class Advance(Protocol):
    """Moves a progress bar on by `n`, and shows any figures that are passed by name."""

    def __call__(self, n: int = 1, **figures: float) -> None: ...


def no_progress(n: int = 1, **figures: float) -> None:
    pass


@contextmanager
def progress(total: int | None, label: str, unit: str, verbose: bool) -> Iterator[Advance]:
    if not verbose:
        yield no_progress
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=label, unit=unit) as bar:

        def advance(n: int = 1, **figures: float) -> None:
            bar.set_postfix(figures, refresh=False)
            bar.update(n)

        yield advance


def check_fitted(model: BaseEstimator) -> None:
    """scikit-learn's check builds the model's tags, which takes longer than a small prediction."""
    if not hasattr(model, "n_features_in_"):
        check_is_fitted(model)
