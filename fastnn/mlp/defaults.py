"""The default hyperparameters: the rule behind the "auto" arguments."""

import math
from typing import NamedTuple

_SMALL_ROWS = 2400
_MEDIUM_ROWS = 20_000
_MAX_FIRST_LAYER_WEIGHTS = 2e7  # Of all the networks together.
_MIN_LINEAR_STEPS = 2000


class Defaults(NamedTuple):
    """Those that are not given are scikit-learn's."""

    hidden: tuple[int, ...] = (100,)
    n_networks: int = 1
    batch_size: int = 200
    n_epochs: int = 200
    schedule: str = "constant"
    rate: float = 1e-3
    beta_2: float = 0.999
    dropout: float = 0.0
    weight_decay: float = 0.0
    early_stopping: bool = False
    validation_fraction: float = 0.1


class ProblemSize(NamedTuple):
    n_rows: int
    n_inputs: int
    n_outputs: int


def tuned_defaults(size: ProblemSize, hidden: tuple[int, ...] | None) -> Defaults:
    """Several narrow networks on a cosine schedule, each kept at its best epoch on rows that it holds out.

    More rows get deeper, wider and fewer networks, fewer epochs and less regularisation.
    """
    growth = max(1.0, size.n_rows / _MEDIUM_ROWS)
    width = 32 * min(8, math.ceil(max(64 * growth**0.3, 4 * size.n_outputs) / 32 - 0.25))
    defaults = _for_small(size.n_rows, width) if size.n_rows < _SMALL_ROWS else _for_large(size.n_rows, width, growth)
    affordable_networks = max(1, int(_MAX_FIRST_LAYER_WEIGHTS / (size.n_inputs * width)))
    defaults = defaults._replace(
        n_networks=min(defaults.n_networks, affordable_networks),
        schedule="cosine",
        beta_2=0.95,
        weight_decay=0.1 / growth**0.5,
        early_stopping=size.n_rows > max(50, 2 * size.n_outputs),
    )
    if hidden == ():  # A linear model should reach its optimum, which takes more steps.
        enough_epochs = _MIN_LINEAR_STEPS * defaults.batch_size // max(size.n_rows, defaults.batch_size)
        n_epochs = max(defaults.n_epochs, enough_epochs)
        defaults = defaults._replace(n_epochs=n_epochs, weight_decay=0.0, early_stopping=False)
    return defaults if hidden is None else defaults._replace(hidden=hidden, n_networks=1)


def _for_small(n_rows: int, width: int) -> Defaults:
    return Defaults(
        hidden=(width, width),
        n_networks=10,
        batch_size=min(64, max(8, n_rows // 4)),
        n_epochs=70,
        rate=0.015,
        dropout=0.15,
        validation_fraction=0.15,
    )


def _for_large(n_rows: int, width: int, growth: float) -> Defaults:
    is_medium = growth < 4
    return Defaults(
        hidden=(width, width, width),
        n_networks=4 if is_medium else 2,
        batch_size=128 if is_medium else 256,
        n_epochs=max(4, round(100 / growth**0.6)),
        rate=0.01 / growth**0.25,
        dropout=0.05 / growth,
        validation_fraction=min(0.1, 10_000 / n_rows),
    )
