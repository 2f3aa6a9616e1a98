"""The upstart algorithm (Frean, 1990)."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin

from ..data.arguments import check_threads
from ..data.targets import class_vector
from ..kernels.matmul import matmul
from ..mlp.lessons import Targets
from .growing import GrowingNetwork, candidate_units

TURNS_OFF, ROOT, TURNS_ON = -1, 0, 1
_MOST_CLASSES = 100


class Tree(NamedTuple):
    """Threshold units, a column each, parents before their daughters. The roots, one a pair of classes, lead.

    A daughter that is on overrules its parent in the way that its role says, unless its sister is on too.
    """

    weights: np.ndarray
    biases: np.ndarray
    parents: np.ndarray
    roles: np.ndarray


def _best_cut(sums: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The weight of the errors, the sign and the threshold of the best cut with rows on both sides."""
    order = np.argsort(sums, kind="stable")
    sums, signed = sums[order], np.where(wanted, weights, -weights)[order]
    # With the rows above a cut on, the errors are the wanted rows below it and the others above it.
    errors = weights[~wanted].sum() + signed.cumsum()[:-1]
    both = np.where(np.diff(sums) > 1e-9 * abs(sums).max(), [errors, weights.sum() - errors], np.inf)
    side, place = np.unravel_index(both.argmin(), both.shape)
    return both[side, place], 1 - 2 * int(side), (sums[place] + sums[place + 1]) / 2


class UpstartClassifier(ClassifierMixin, GrowingNetwork):
    """A tree of threshold units: each gets one daughter to mend where it is wrongly on, and one for wrongly off.

    Each pair of classes gets a tree, and they vote. It takes the arguments of `CascadeClassifier`. `n_units_` counts
    the daughters, `network_` is a `Tree`, and `loss_curve_` has error rates.

    Examples
    --------
    >>> X = np.indices((2,) * 4).reshape(4, -1).T
    >>> UpstartClassifier(random_state=0).fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2)
    1.0
    """

    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None) -> Targets:
        self.classes_, numbers = class_vector(y, n_rows)
        if not 2 <= (count := len(self.classes_)) <= _MOST_CLASSES:
            raise ValueError(f"UpstartClassifier needs from 2 to {_MOST_CLASSES} classes; y has {count} class(es).")
        return Targets(numbers[:, None], weights, "step", count * (count - 1) // 2, numbers)

    def _unit(
        self, inputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray, rng: np.random.RandomState
    ) -> np.ndarray:
        """The weights and bias of the threshold unit with the fewest errors that was found."""
        constant = np.append(np.zeros(inputs.shape[1]), 1 if weights[wanted].sum() > weights.sum() / 2 else -1)
        if wanted.all() or not wanted.any():
            return constant
        targets = wanted[:, None] - np.average(wanted, weights=weights)
        units = candidate_units(inputs, targets, weights, self.n_candidates, rng, check_threads(self.n_threads))
        # Among corners of a cube, the direction of any one row cuts off that row, so the tree always gains.
        directions = np.array([*(unit[:-1] for unit in units), inputs[wanted][0] - inputs.mean(axis=0)])
        cuts = [_best_cut(sums, wanted, weights) for sums in matmul(directions, inputs.T)]
        best = min(range(len(cuts)), key=lambda index: cuts[index][0])
        errors, sign, threshold = cuts[best]
        return sign * np.append(directions[best], -threshold) if errors < np.inf else constant

    def _grow(self, inputs: np.ndarray, targets: Targets, rng: np.random.RandomState) -> Iterator[Tree]:
        units, parents, roles, weights = [], [], [], targets.weights
        waiting: list[tuple] = []  # Daughters to add, the one with the most to mend first.
        tickets = itertools.count()
        assert weights is not None

        def add(parent: int, role: int, rows: np.ndarray, wanted: np.ndarray) -> None:
            units.append(unit := self._unit(inputs[rows], wanted, weights[rows], rng))
            parents.append(parent)
            roles.append(role)
            is_on = np.einsum("ij,j->i", inputs[rows], unit[:-1]) + unit[-1] > 0
            if not unit[:-1].any():  # These rows cannot be told apart.
                return
            for its_role, state in (TURNS_OFF, is_on), (TURNS_ON, ~is_on):
                # Where the parent is rightly in the state that a daughter forces, the daughter may do as it likes.
                is_wrong, matters = state & (is_on != wanted), state | (is_on != wanted)
                if is_wrong.any():
                    task = (len(units) - 1, its_role, rows[matters], is_wrong[matters])
                    heapq.heappush(waiting, (-weights[rows][is_wrong].sum(), next(tickets), task))

        for pair in itertools.combinations(range(len(self.classes_)), 2):
            rows = np.flatnonzero(np.isin(targets.values[:, 0], pair))
            add(0, ROOT, rows, targets.values[rows, 0] == pair[1])
        while True:
            table = np.transpose(units)
            yield Tree(table[:-1], table[-1], np.array(parents), np.array(roles))
            if not waiting:
                return
            add(*heapq.heappop(waiting)[-1])

    def _run(self, network: Tree, inputs: np.ndarray) -> np.ndarray:
        """Class numbers. Among classes with equal votes, the one whose roots are surest wins."""
        sums = np.add(matmul(inputs, network.weights).T, network.biases[:, None], order="C")
        votes, n_roots = np.where(sums > 0, 1, -1), np.count_nonzero(network.roles == ROOT)
        for unit in range(len(sums) - 1, n_roots - 1, -1):
            votes[network.parents[unit]] += 2 * network.roles[unit] * (votes[unit] > 0)
        margins = sums[:n_roots] / (np.linalg.norm(network.weights[:, :n_roots], axis=0)[:, None] + 1e-9)
        leads = np.where(votes[:n_roots] > 0, 1, -1) + np.arctan(margins) / (2 * len(self.classes_))
        totals = np.zeros((len(self.classes_), len(inputs)))
        for lead, (low, high) in zip(leads, itertools.combinations(range(len(totals)), 2), strict=True):
            totals[low] -= lead
            totals[high] += lead
        return totals.argmax(axis=0)

    def _losses(self, outputs: np.ndarray, targets: Targets) -> np.ndarray:
        return outputs != targets.values[:, 0]

    @property
    def n_parameters_(self) -> int:
        return int(np.count_nonzero(self.network_.weights)) + len(self.network_.biases)

    def predict(self, X: Any) -> np.ndarray:
        numbers = self._outputs(X)
        return self.classes_[numbers]
