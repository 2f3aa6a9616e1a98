"""Covering one class with one or several masks."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus

from ..kernels.arrays import frozen
from .outliers import k_means
from .program import Examples, fit_mask, largest
from .terms import Terms

_MAX_ROUNDS = 4


class Plan(NamedTuple):
    form: str
    penalty: float  # For a total weight of 1.
    n_masks: int
    max_terms: int  # Of each mask, beside its constant.
    trim: float = 0.0  # Terms below this share of a mask's largest are dropped.


def _first_parts(examples: Examples, n_parts: int, seed: int) -> np.ndarray:
    """The tightest of a few clusterings of the class, mostly on inputs whose mean or spread differs from the rest's."""
    inputs = examples.factors[1:]
    own = examples.factors[1:, examples.signs > 0]
    others = inputs[:, examples.signs < 0] if examples.signs.min() < 0 else inputs
    relevance = np.hypot(own.mean(axis=1) - others.mean(axis=1), own.std(axis=1) - others.std(axis=1))
    rows = frozen(own.T * (0.1 + relevance))
    tries = []
    for attempt in range(3):
        parts = k_means(rows, kmeans_plusplus(rows, n_parts, random_state=(seed + attempt) % 2**32)[0], 5)
        tries.append((sum(rows[parts == p].var(axis=0).sum() * np.sum(parts == p) for p in np.unique(parts)), parts))
    return min(tries, key=lambda pair: pair[0])[1]


def _part_against_others(examples: Examples, parts: np.ndarray, part: int) -> Examples:
    is_kept = examples.signs < 0
    is_kept[examples.signs > 0] = parts == part
    return examples.only(is_kept)


def _best_masks(terms: Terms, examples: Examples, masks: np.ndarray) -> np.ndarray:
    """For each example of the class, the mask that is highest on it."""
    return terms.values(examples.factors[:, examples.signs > 0], masks).argmax(axis=0)


def _without_idle(terms: Terms, examples: Examples, masks: np.ndarray) -> np.ndarray:
    """Drop masks for as long as the others do as well."""
    is_on = terms.values(examples.factors, masks) > 0
    kept = list(range(len(masks)))
    for mask in np.argsort(is_on.sum(axis=1), kind="stable").tolist():
        others = [other for other in kept if other != mask]
        if others and np.sum((is_on[mask] & ~is_on[others].any(axis=0)) * examples.signs * examples.weights) <= 0:
            kept = others
    return masks[kept]


def refit(terms: Terms, examples: Examples, plan: Plan, masks: np.ndarray) -> np.ndarray:
    """Fit each mask again, on the examples where it is the highest and with those of its terms that matter."""
    parts = _best_masks(terms, examples, masks)
    fitted = []
    for part in np.unique(parts) if len(parts) else [0]:
        sizes = abs(masks[part]) * (terms.first > 0)
        allowed = np.union1d(0, largest(sizes - plan.trim * sizes.max(), plan.max_terms))
        some = _part_against_others(examples, parts, part)
        fitted.append(fit_mask(terms, some, plan.penalty * examples.weights.sum(), masks[part], allowed))
    return np.array(fitted)


def _masks_of_parts(terms: Terms, examples: Examples, plan: Plan, seed: int, start: np.ndarray | None) -> np.ndarray:
    """Split the class by clustering. Then in turn, each part gets a mask and each example moves to its highest."""
    penalty = plan.penalty * examples.weights.sum()
    n_parts = min(plan.n_masks, int(np.sum(examples.signs > 0)))
    if n_parts <= 1:
        return fit_mask(terms, examples, penalty, None if start is None else start[0])[None]
    parts = _first_parts(examples, n_parts, seed) if start is None else _best_masks(terms, examples, start)
    guesses = {} if start is None else dict(enumerate(start))
    for turn in range(0 if start is None else _MAX_ROUNDS - 2, _MAX_ROUNDS):
        fitted = []
        for part in np.unique(parts).tolist():
            some = _part_against_others(examples, parts, part)
            if not turn:  # A small part would at first be given up for lost.
                boost = np.sum(some.weights[some.signs < 0]) / np.sum(some.weights[some.signs > 0])
                some = some._replace(weights=some.weights * np.where(some.signs > 0, np.clip(boost, 1, n_parts), 1))
            fitted.append(fit_mask(terms, some, penalty, guesses.get(part)))
        masks = np.array(fitted)
        before = parts
        parts = _best_masks(terms, examples, masks)
        guesses = dict(enumerate(masks))
        if turn and np.mean(parts != before) < 0.01:
            break
    return _without_idle(terms, examples, masks)


def cover(terms: Terms, examples: Examples, plan: Plan, seed: int, start: np.ndarray | None = None) -> np.ndarray:
    """A row of coefficients for each mask. `start` is the result of a similar plan with as many masks."""
    masks = _masks_of_parts(terms, examples, plan, seed, start)
    is_too_long = np.count_nonzero(masks[:, 1:], axis=1).max() > plan.max_terms
    return refit(terms, examples, plan, masks) if is_too_long else masks
