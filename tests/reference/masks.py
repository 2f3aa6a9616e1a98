import numpy as np
from scipy.optimize import linprog


def objective(table, signs, weights, penalty, knots, mask):
    """`table` has a column for each term, the constant first."""
    violations = np.maximum(0, 1 - signs * (table @ mask))
    return weights @ violations + penalty * np.maximum(0, abs(mask[1:, None]) - knots).sum()


def best_mask(table, signs, weights, penalty, knots):
    """The primal program, whole. Its variables are the coefficients, the violations, and each excess over a knot."""
    n_rows, n_terms = table.shape
    picks, n_excesses = np.repeat(np.eye(n_terms)[1:], len(knots), axis=0), (n_terms - 1) * len(knots)
    margins = np.hstack([-signs[:, None] * table, -np.eye(n_rows), np.zeros((n_rows, n_excesses))])
    excesses = [np.hstack([side * picks, np.zeros((n_excesses, n_rows)), -np.eye(n_excesses)]) for side in (1, -1)]
    return linprog(
        np.concatenate([np.zeros(n_terms), weights, np.full(n_excesses, penalty)]),
        np.vstack([margins, *excesses]),
        np.append(-np.ones(n_rows), np.tile(knots, 2 * (n_terms - 1))),
        bounds=[(None, None)] * n_terms + [(0, None)] * (n_rows + n_excesses),
    ).x[:n_terms]


def unit_sums(X, network):
    cells = np.where(np.isnan(X[:, network.inputs]), network.fills, X[:, network.inputs].astype(float))
    factors, sums = np.column_stack([np.ones(len(X)), cells - network.centres]), np.zeros((len(X), len(network.owners)))
    for (unit, a, b), coefficient in zip(network.terms, network.coefficients, strict=True):
        sums[:, unit] += coefficient * factors[:, a] ** 2 if a == b else coefficient * factors[:, a] * factors[:, b]
    return sums


def apply_rules(rules, row):
    """Run printed rules on a dict of cells, in which an empty one is None."""
    empty = eval(rules.splitlines()[0].removeprefix("empty =")) if rules.startswith("empty") else {}
    x = {name: empty.get(name) if cell is None else cell for name, cell in row.items()}
    scope = {name: cell for name, cell in x.items() if isinstance(name, str) and name != "max"}
    scope |= {"x": x, "missing": lambda name: row[name] is None}
    exec(rules, scope)
    return scope["label"]
