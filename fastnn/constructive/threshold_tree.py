"""The upstart algorithm (Frean, 1990), with a tree for each pair of classes."""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.matmul import matmul
from .candidates import CandidatePool, candidate_units

TURNS_OFF = -1
ROOT = 0
TURNS_ON = 1


class Tree(NamedTuple):
    """Threshold units, a column each, parents before their daughters. The roots, one a pair of classes, lead.

    A daughter that is on overrules its parent in the way that its role says, unless its sister is on too.
    """

    weights: np.ndarray
    biases: np.ndarray
    parents: np.ndarray
    roles: np.ndarray


class _Task(NamedTuple):
    """A unit to be added, and the rows on which it should be on or off."""

    parent: int
    role: int
    rows: np.ndarray
    wanted: np.ndarray


class _Cut(NamedTuple):
    errors: float  # Their weight.
    sign: int
    threshold: float


def tree_classes(network: Tree, inputs: np.ndarray, n_classes: int) -> np.ndarray:
    """Class indices. Among classes with equal votes, the one whose roots are surest wins."""
    sums = np.add(matmul(inputs, network.weights).T, network.biases[:, None], order="C")
    votes = np.where(sums > 0, 1, -1)
    n_roots = np.count_nonzero(network.roles == ROOT)
    for unit in range(len(sums) - 1, n_roots - 1, -1):
        votes[network.parents[unit]] += 2 * network.roles[unit] * (votes[unit] > 0)
    margins = sums[:n_roots] / (np.linalg.norm(network.weights[:, :n_roots], axis=0)[:, None] + 1e-9)
    leads = np.where(votes[:n_roots] > 0, 1, -1) + np.arctan(margins) / (2 * n_classes)
    totals = np.zeros((n_classes, len(inputs)))
    for lead, (low, high) in zip(leads, itertools.combinations(range(n_classes), 2), strict=True):
        totals[low] -= lead
        totals[high] += lead
    return totals.argmax(axis=0)


def grow_tree(
    inputs: np.ndarray, classes: np.ndarray, weights: np.ndarray, n_classes: int, pool: CandidatePool
) -> Iterator[Tree]:
    """The roots alone, then with one daughter, and so on: the one with the most to mend first."""
    units: list[np.ndarray] = []
    tasks_done: list[_Task] = []
    waiting: list[tuple[float, int, _Task]] = []
    tickets = itertools.count()  # They break ties.

    def add(task: _Task) -> None:
        own_inputs = inputs[task.rows]
        own_weights = weights[task.rows]
        unit = _best_unit(own_inputs, task.wanted, own_weights, pool)
        units.append(unit)
        tasks_done.append(task)
        if not unit[:-1].any():  # These rows cannot be told apart.
            return
        is_on = np.einsum("ij,j->i", own_inputs, unit[:-1]) + unit[-1] > 0
        is_error = is_on != task.wanted
        for role, is_in_state in (TURNS_OFF, is_on), (TURNS_ON, ~is_on):
            is_to_mend = is_in_state & is_error
            # Where the parent is rightly in the state that a daughter forces, the daughter may do as it likes.
            matters = is_in_state | is_error
            if is_to_mend.any():
                daughter = _Task(len(units) - 1, role, task.rows[matters], is_to_mend[matters])
                heapq.heappush(waiting, (-own_weights[is_to_mend].sum(), next(tickets), daughter))

    for pair in itertools.combinations(range(n_classes), 2):
        rows = np.flatnonzero(np.isin(classes, pair))
        add(_Task(0, ROOT, rows, classes[rows] == pair[1]))
    while True:
        layer = np.transpose(units)
        parents = np.array([task.parent for task in tasks_done])
        yield Tree(layer[:-1], layer[-1], parents, np.array([task.role for task in tasks_done]))
        if not waiting:
            return
        add(heapq.heappop(waiting)[-1])


def _best_unit(inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, pool: CandidatePool) -> np.ndarray:
    """The weights and bias of the threshold unit with the fewest errors that was found."""
    is_mostly_on = weights[wanted].sum() > weights.sum() / 2
    constant = np.append(np.zeros(inputs.shape[1]), 1 if is_mostly_on else -1)
    if wanted.all() or not wanted.any():
        return constant
    targets = wanted[:, None] - np.average(wanted, weights=weights)
    directions = [unit[:-1] for unit in candidate_units(inputs, targets, weights, pool)]
    # Among corners of a cube, the direction of any one row cuts off that row, so the tree always gains.
    directions.append(inputs[wanted][0] - inputs.mean(axis=0))
    cuts = [_best_cut(sums, wanted, weights) for sums in matmul(np.array(directions), inputs.T)]
    cut, direction = min(zip(cuts, directions, strict=True), key=lambda pair: pair[0].errors)
    return cut.sign * np.append(direction, -cut.threshold) if cut.errors < np.inf else constant


def _best_cut(sums: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> _Cut:
    """Among those with rows on both sides."""
    order = np.argsort(sums, kind="stable")
    sums = sums[order]
    signed_weights = np.where(wanted, weights, -weights)[order]
    # With the rows above a cut on, the errors are the wanted rows below it and the others above it.
    errors = weights[~wanted].sum() + signed_weights.cumsum()[:-1]
    separates = np.diff(sums) > 1e-9 * abs(sums).max()
    errors_by_side = np.where(separates, [errors, weights.sum() - errors], np.inf)
    side, index = np.unravel_index(errors_by_side.argmin(), errors_by_side.shape)
    return _Cut(errors_by_side[side, index], 1 - 2 * int(side), (sums[index] + sums[index + 1]) / 2)
