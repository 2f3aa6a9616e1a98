import numpy as np
import pandas as pd

RNG = np.random.default_rng(0)
CENTRES = RNG.normal(size=(12, 6)) * 1.3


def clusters(n_rows, seed=0):
    """Rows of four classes, three clusters each, sorted by class."""
    rng = np.random.default_rng(seed)
    cluster = np.sort(rng.integers(12, size=n_rows))
    return (CENTRES[cluster] + rng.normal(size=(n_rows, 6))).astype(np.float32), cluster // 3


def raw_table(n_rows, seed=0):
    """With a category and gaps that only its end has."""
    X, y = clusters(n_rows, seed)
    table = pd.DataFrame(X.astype(float), columns=list("abcdef"))
    table.loc[n_rows - 50 :, "b"] = np.nan
    table["kind"] = np.where(np.arange(n_rows) > n_rows - 99, "late", np.where(X[:, 0] > 0, "up", None))
    return table, np.array(list("wxyz"), object)[y]
