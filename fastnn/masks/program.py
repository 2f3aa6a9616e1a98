"""The linear program for one mask.

It minimises  sum_i weight_i max(0, 1 - sign_i f(x_i)) + penalty sum_t sum_k max(0, |coefficient_t| - knot_k),  the
constant being free. HiGHS gets the dual, which has only a constraint for each term, and so a small basis.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ..kernels.threads import check_not_cancelled
from .terms import Terms

# The first knot is the L1 norm. The others make a mask share its weight among columns that say the same.
KNOTS = (0.0, 0.15, 0.3, 0.5, 0.8)
# Programs up to this size are solved whole.
_WHOLE_EXAMPLES = 500
_WHOLE_TERMS = 130
_MIN_HELD = 200
_TOLERANCE = 1e-6


class Examples(NamedTuple):
    factors: np.ndarray  # A column for each example.
    signs: np.ndarray  # 1 for those to cover, and -1 for the others.
    weights: np.ndarray

    def only(self, kept: np.ndarray | slice) -> "Examples":
        return Examples(self.factors[:, kept], self.signs[kept], self.weights[kept])


def _solve_dual(table: np.ndarray, bounds: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maximise the sum of x, from 0 to `bounds`, where each knot lets |table x| grow by `limits` at its own price.

    Gives the constraints' prices, which are the coefficients, and x.
    """
    n_terms, n_examples = table.shape
    slacks = np.kron(np.repeat([1, -1], len(KNOTS)), np.eye(n_terms))
    highs = np.append(bounds, np.tile(limits, 2 * len(KNOTS)))
    result = linprog(
        np.append(-np.ones(n_examples), np.repeat(KNOTS * 2, n_terms)),
        A_eq=sparse.csc_array(np.hstack([table, slacks])),
        b_eq=np.zeros(n_terms),
        bounds=np.column_stack([np.zeros(len(highs)), highs]),
        method="highs-ds",
        options={"presolve": False},  # It finds nothing in a dense program, and would take most of the time.
    )
    if not result.success:
        raise RuntimeError(f"HiGHS could not solve the linear program of a mask: {result.message}")
    return -result.eqlin.marginals, result.x[:n_examples]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of up to `count` of the largest positive values."""
    indices = np.flatnonzero(values > 0)
    return indices[np.argsort(-values[indices], kind="stable")[:count]]


def fit_mask(
    terms: Terms, examples: Examples, penalty: float, start: np.ndarray | None = None, allowed: np.ndarray | None = None
) -> np.ndarray:
    """The optimal coefficients. `start` is a guess that saves time, and `allowed` lists the terms that may be used.

    A large program holds only the examples near the margin. Those well inside it are summed, since their loss is
    linear, and those outside are left out. Examples found on the wrong side, and terms that would pay, are then added.
    """
    allowed = np.arange(terms.size) if allowed is None else allowed
    mask = np.zeros(terms.size)
    if abs(examples.signs.sum()) == len(examples.signs):
        mask[0] = examples.signs[0]
        return mask
    scale = examples.weights.mean()
    factors, signs, _ = examples
    weights = examples.weights / scale
    limits = penalty / scale * (terms.first > 0)
    is_held = np.ones(len(signs), bool)
    is_summed = np.zeros(len(signs), bool)
    if len(signs) > _WHOLE_EXAMPLES:
        if start is None:
            # Every fourth example of each side, so that a rare class stays in.
            order = np.argsort(signs, kind="stable")
            fewer = examples.only(np.union1d(order[::4], order[-1:]))
            start = fit_mask(terms, fewer, penalty * fewer.weights.sum() / examples.weights.sum(), None, allowed)
        margins = signs * terms.values(factors, start)
        count = _MIN_HELD + int(2 * np.sqrt(len(signs) * np.count_nonzero(start)))
        is_held[np.argsort(abs(margins - 1), kind="stable")[count:]] = False
        is_summed = ~is_held & (margins < 1)
    used = allowed
    if len(allowed) > _WHOLE_TERMS:
        used = np.array([0]) if start is None else np.union1d(0, np.intersect1d(allowed, np.flatnonzero(start)))
    while True:
        check_not_cancelled()
        groups = (is_summed & (signs == [[-1], [1]])) * weights
        totals = np.maximum(groups.sum(axis=1), 1e-300)
        means = (
            terms.sums(factors[:, is_summed], (groups * signs)[:, is_summed], used).T / totals
            if is_summed.any()
            else np.zeros((len(used), 2))
        )
        table = np.hstack([terms.table(factors[:, is_held], used) * signs[is_held], means])
        bounds = np.append(weights[is_held], totals)
        mask[used], prices = _solve_dual(table, bounds, limits[used])
        shortfalls = 1 - signs * terms.values(factors, mask)
        misplaced = largest(np.where(is_summed, -shortfalls, shortfalls) * ~is_held - _TOLERANCE, len(signs))
        paying = others = np.setdiff1d(allowed, used)
        if len(others):
            duals = (prices[-2:] / totals) @ groups
            duals[is_held] = prices[:-2]
            pulls = terms.sums(factors[:, duals > 0], (duals * signs)[duals > 0], others)
            paying = others[
                largest(abs(pulls) / (limits[others] + _TOLERANCE) - 1 - _TOLERANCE, max(30, len(used) // 2))
            ]
        if not len(misplaced) and not len(paying):
            return np.where(abs(mask) > 1e-9, mask, 0)
        most = np.count_nonzero(is_held)
        if len(misplaced) > most:
            misplaced = misplaced[np.argsort(abs(margins[misplaced] - 1), kind="stable")[:most]]
        is_held[misplaced] = True
        is_summed[misplaced] = False
        used = np.union1d(used, paying)
