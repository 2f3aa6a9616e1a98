"""The rule behind the "auto" arguments."""

from typing import NamedTuple


class Recipe(NamedTuple):
    hidden: tuple[int, ...]
    n_networks: int
    batch_size: int
    n_epochs: int
    rate: float
    beta_2: float
    dropout: float
    weight_decay: float


def recipe_for(n_rows: int, n_inputs: int, n_outputs: int, is_regression: bool) -> Recipe:
    return Recipe((128, 128), 2, 64, 30, 3e-3, 0.95, 0.1, 0.01)
