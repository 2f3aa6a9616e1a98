"""Anderson's brain-state-in-a-box."""

from typing import Self

import numpy as np

from ..data.arguments import check_integer, check_real, check_threads
from ..data.fitting import all_or_nothing, check_fitted
from ..data.types import RandomStateLike, TableLike, VectorLike
from ..kernels.arrays import largest_magnitude
from ..kernels.hopfield.box import settle_in_box
from ..schema import SavedEstimator
from . import schema
from .memory import Hopfield
from .states import read_real_states


class BrainStateInABox(SavedEstimator):
    """Real-valued dynamics on a Hopfield memory's weights: x = clip(decay x + gain W x, -1, 1).

    Probes lie between the patterns' two values: -1 and 1, or 0 and 1. NaN starts in the middle.

    Parameters
    ----------
    rule : str
        As for `Hopfield`.
    decay, gain : float
    max_steps : int
    tol : float
        A probe has settled once no value moves by more than this.
    random_state, n_threads
        As for `Hopfield`.

    Attributes
    ----------
    memory_ : Hopfield
        It has the weights and the patterns.

    References
    ----------
    Anderson, Silverstein, Ritz and Jones (1977), "Distinctive features, categorical perception, and probability
    learning: some applications of a neural model".

    Examples
    --------
    >>> BrainStateInABox().fit([[1, 1, -1, -1]]).recall([0.3, 0.0, -0.1, 0.1]).tolist()
    [1.0, 1.0, -1.0, -1.0]
    """

    __module__ = "fastnn"
    _schema = schema.BOX

    def __init__(
        self,
        rule: str = "projection",
        *,
        decay: float = 1.0,
        gain: float = 0.5,
        max_steps: int = 1000,
        tol: float = 1e-6,
        random_state: RandomStateLike = None,
        n_threads: int | None = None,
    ) -> None:
        self.rule = rule
        self.decay = decay
        self.gain = gain
        self.max_steps = max_steps
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    def _dynamics(self) -> tuple[float, float, int, float]:
        decay, gain, tol = (check_real(name, getattr(self, name)) for name in ("decay", "gain", "tol"))
        return decay, gain, check_integer("max_steps", self.max_steps, 1), tol

    def fit(self, patterns: TableLike, y: VectorLike = None) -> Self:
        """Store these binary patterns, one to a row.

        Parameters
        ----------
        patterns : array-like of shape (n_patterns, ...)
        y : ignored

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            self._dynamics()
            self.memory_ = Hopfield(self.rule, random_state=self.random_state, n_threads=self.n_threads).fit(patterns)
            self.n_features_in_ = self.memory_.n_features_in_
        return self

    def recall(self, probes: TableLike) -> np.ndarray:
        """Where each probe comes to rest, as floats. That is usually a corner of the box.

        Parameters
        ----------
        probes : array-like of shape (n_probes, ...), or one probe

        Returns
        -------
        states : float64 array
            In the shape of the probes.
        """
        check_fitted(self)
        decay, gain, max_steps, tol = self._dynamics()
        form = self.memory_._form_
        rows, shape, form = read_real_states(probes, "probes", form, allows_unknown=True)
        states = np.array(rows, np.float64, order="C")
        if form.uses_zero:
            states *= 2
            states -= 1
        states[np.isnan(states)] = 0
        if largest_magnitude(states) > 1:
            raise ValueError(f"The probes must lie between {0 if form.uses_zero else -1} and 1, like the patterns.")
        settle_in_box(self.memory_._network_, states, decay, gain, max_steps, tol, check_threads(self.n_threads))
        return form.given_back((states + 1) / 2 if form.uses_zero else states, shape)
