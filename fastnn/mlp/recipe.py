"""The rule behind the "auto" arguments."""

import math
from typing import NamedTuple

_SMALL, _MEDIUM = 2400, 20_000
_MOST_WEIGHTS = 2e7


class Recipe(NamedTuple):
    """The defaults are scikit-learn's."""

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


def recipe_for(n_rows: int, n_inputs: int, n_outputs: int, hidden: tuple[int, ...] | None) -> Recipe:
    """Several narrow networks on a cosine schedule, each kept at its best epoch on rows that it holds out.

    More rows get deeper, wider and fewer networks, fewer epochs and less regularisation.
    """
    is_small, growth = n_rows < _SMALL, max(1.0, n_rows / _MEDIUM)
    width = 32 * min(8, math.ceil(max(64 * growth**0.3, 4 * n_outputs) / 32 - 0.25))
    n_networks = min(10 if is_small else 4 if growth < 4 else 2, max(1, int(_MOST_WEIGHTS / (n_inputs * width))))
    batch_size = min(64, max(8, n_rows // 4)) if is_small else 128 if growth < 4 else 256
    recipe = Recipe(
        hidden=(width,) * (2 if is_small else 3),
        n_networks=n_networks,
        batch_size=batch_size,
        n_epochs=70 if is_small else max(4, round(100 / growth**0.6)),
        schedule="cosine",
        rate=0.015 if is_small else 0.01 / growth**0.25,
        beta_2=0.95,
        dropout=0.15 if is_small else 0.05 / growth,
        weight_decay=0.1 / growth**0.5,
        early_stopping=n_rows > max(50, 2 * n_outputs),
        validation_fraction=0.15 if is_small else min(0.1, 10_000 / n_rows),
    )
    if hidden == ():  # A linear model should reach its optimum, which takes more steps.
        n_epochs = max(recipe.n_epochs, 2000 * batch_size // max(n_rows, batch_size))
        recipe = recipe._replace(n_epochs=n_epochs, weight_decay=0.0, early_stopping=False)
    return recipe if hidden is None else recipe._replace(hidden=hidden, n_networks=1)
