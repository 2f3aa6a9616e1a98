"""`DenseHopfield`: a memory that holds many more patterns than it has neurons."""

import math
import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ..data.arguments import check_choice, check_integer, check_real, check_threads, is_auto
from ..data.blocks import block_rows, blocks, sample_rows, working_dtype
from ..data.fitting import all_or_nothing, check_fitted, progress
from ..data.types import Auto, TableLike, VectorLike
from ..kernels.arrays import padded_zeros
from ..kernels.hopfield import dense, pack, signs
from ..kernels.matmul import matmul
from ..kernels.som import NearestUnits
from ..kernels.som.screen import gain_for
from ..schema import SavedEstimator
from . import schema
from .diagnosis import MemoryWarning
from .states import per_state, read_real_states, read_states

_SAMPLE = 1000


class DenseHopfield(SavedEstimator):
    """A modern Hopfield network, which holds many more patterns than it has neurons.

    Parameters
    ----------
    kind : {"auto", "exponential", "polynomial", "softmax"}
        The first two are for binary patterns, with the energy -sum F(z.x) for F(m) = exp(beta m) or max(m, 0)^degree.
        "softmax" is for real values: each step replaces x by the patterns' mean under the softmax of beta times their
        similarity. "auto" is "exponential" for binary patterns and otherwise "softmax".
    beta : float or "auto"
        By default 1 for "exponential", and for "softmax" large enough to keep close patterns apart.
    degree : int
    similarity : {"euclidean", "dot"}
        For "softmax": -|x - z|^2 / 2, or z.x. They agree if the patterns are equally long; if not, "dot" recalls
        long patterns in place of short ones.
    max_steps : int
    tol : float
        "softmax" stops once no value moves by more than this share of the patterns' spread.
    verbose : bool
    n_threads : int or None

    Attributes
    ----------
    kind_, beta_
        What is used.
    patterns_ : array

    References
    ----------
    Krotov and Hopfield (2016), "Dense associative memory for pattern recognition".
    Demircigil and others (2017), "On a model of associative memory with huge storage capacity".
    Ramsauer and others (2020), "Hopfield networks is all you need".

    Examples
    --------
    >>> import numpy as np
    >>> patterns = np.random.default_rng(0).choice([-1, 1], (1000, 64))
    >>> probe = patterns[7] * np.where(np.arange(64) < 8, -1, 1)
    >>> bool((DenseHopfield().fit(patterns).recall(probe) == patterns[7]).all())
    True
    """

    __module__ = "fastnn"
    _schema = schema.DENSE_MEMORY

    def __init__(
        self,
        kind: str = "auto",
        *,
        beta: float | Auto = "auto",
        degree: int = 5,
        similarity: str = "euclidean",
        max_steps: int = 100,
        tol: float = 1e-5,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.kind = kind
        self.beta = beta
        self.degree = degree
        self.similarity = similarity
        self.max_steps = max_steps
        self.tol = tol
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, patterns: TableLike, y: VectorLike = None) -> Self:
        """Store these patterns, one to a row, in place of any others. Warns if some of a sample do not hold.

        Parameters
        ----------
        patterns : array-like of shape (n_patterns, ...)
        y : ignored

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            self.kind_ = check_choice("kind", self.kind, ("auto", "exponential", "polynomial", "softmax"))
            self._limits()
            rows, _, self._form_ = read_real_states(patterns, "patterns")
            if self.kind_ == "auto":
                is_binary = (abs(rows) == 1).all() or ((rows == 0) | (rows == 1)).all()
                self.kind_ = "exponential" if is_binary else "softmax"
            (self._fit_real if self.kind_ == "softmax" else self._fit_binary)(rows)
            self.n_features_in_ = rows.shape[1]
            self.patterns_ = rows.reshape(-1, *self._form_.shape).copy()
            self._lay_out(rows)
            self._warn_if_unstable(rows[sample_rows(len(rows), None, _SAMPLE)])
        return self

    def _lay_out(self, rows: np.ndarray) -> None:
        """Hold the patterns as the kernel takes them."""
        if self.kind_ == "softmax":
            values = (rows - self._centre_) / self._spread_
            dtype = working_dtype(rows)
        else:
            # A sharp exponential leaves a neuron's field as the small difference of two large numbers.
            values = 2 * (rows > 0).view(np.int8) - 1
            dtype = np.float32 if self.beta_ <= 2 and rows.shape[1] < 2**24 else np.float64
        self._stored_ = dense.RealPatterns(values, self._bias_, dtype)

    def _warn_if_unstable(self, sample: np.ndarray) -> None:
        if self.kind_ == "softmax":
            settled = self._settle_real(sample, np.empty(sample.shape, working_dtype(sample)), max_steps=1)
            moves = abs(settled - sample).max(axis=1) > 0.01 * self._spread_
        else:
            moves = ((self._fields(np.where(sample > 0, 1, -1))[0] > 0) != (sample > 0)).any(axis=1)
        if moves.any():
            mend = "degree" if self._degree_ else "beta"
            message = f"{moves.sum()} of {len(sample)} stored patterns that were tried are not stable. Raise {mend}"
            warnings.warn(f"{message}, or store less similar patterns.", MemoryWarning, stacklevel=3)

    def _limits(self) -> tuple[int, float, int]:
        return check_integer("max_steps", self.max_steps, 1), check_real("tol", self.tol), check_threads(self.n_threads)

    def _fit_binary(self, rows: np.ndarray) -> None:
        states = read_states(rows, "patterns", self._form_)
        self.beta_ = 1.0 if is_auto(self.beta) else check_real("beta", self.beta, 0, 10, "(]")
        self._degree_ = check_integer("degree", self.degree, 2) if self.kind_ == "polynomial" else 0
        self._form_ = states.form
        self._bias_ = np.zeros(len(rows))

    def _fit_real(self, rows: np.ndarray) -> None:
        is_euclidean = check_choice("similarity", self.similarity, ("euclidean", "dot")) == "euclidean"
        # Centring and scaling change no result, and spare the products from cancellation and overflow.
        self._centre_ = rows.mean(axis=0, dtype=np.float64) * is_euclidean
        moved = rows - self._centre_
        self._spread_ = 1 / gain_for(float(abs(moved).max()))
        moved /= self._spread_
        self._bias_ = -np.einsum("ij,ij->i", moved, moved) / 2 * is_euclidean
        self._degree_ = 0
        if is_auto(self.beta):
            sample = moved[sample_rows(len(moved), None, _SAMPLE)]
            gaps = NearestUnits(moved, n_rows=len(sample), n_threads=self._limits()[2]).measure(sample, 2)[1][:, 1]
            # At a stored pattern, all the others together then weigh less than a billionth.
            self.beta_ = 2 * math.log(1e9 * len(moved)) / (gaps[gaps > 1e-6].min(initial=1.0) * self._spread_) ** 2
        else:
            self.beta_ = check_real("beta", self.beta, 0, math.inf, "()")

    def recall(self, probes: TableLike) -> np.ndarray:
        """The state that each probe settles in. NaN marks an unknown value, which the first step leaves out.

        Parameters
        ----------
        probes : array-like of shape (n_probes, ...), or one probe

        Returns
        -------
        states : array
            In the form of the probes.
        """
        check_fitted(self)
        if self.kind_ == "softmax":
            rows, shape, form = read_real_states(probes, "probes", self._form_, allows_unknown=True)
            settled = self._in_blocks(self._settle_real, rows, np.empty(rows.shape, working_dtype(rows)))
            return form.given_back(settled, shape)
        states = read_states(probes, "probes", self._form_, allows_unknown=True)
        rows = signs(states.up, self.n_features_in_)
        if states.unknown is not None:
            rows[signs(states.unknown, self.n_features_in_) > 0] = 0
        return states.like(pack(self._in_blocks(self._settle_binary, rows, rows) > 0))

    def _in_blocks(self, settle: Callable, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        with progress(len(rows), "DenseHopfield", "probe", self.verbose) as advance:
            step = max(384, block_rows(rows.shape[1]) // 4)
            for start in range(0, len(rows), step):
                settle(rows[start : start + step], out[start : start + step])
                advance(len(rows[start : start + step]))
        return out

    def _from_known_values(self, probes: np.ndarray, beta: float) -> np.ndarray:
        """A step by the similarity over each probe's known values, which is a product with (z, z^2)."""
        stored = self._stored_.rows[:, : probes.shape[1]]
        is_known = ~np.isnan(probes)
        extended = dense.RealPatterns(np.hstack([stored, stored**2]), np.zeros(len(stored)), stored.dtype)
        both = np.hstack([np.where(is_known, probes, 0), is_known * (-0.5 if self._bias_.any() else 0.0)])
        return dense.mix(extended, both, beta, 0, self._limits()[2])[0][:, : probes.shape[1]]

    def _settle_real(self, probes: np.ndarray, out: np.ndarray, max_steps: int | None = None) -> np.ndarray:
        step_limit, tol, n_threads = self._limits()
        moving = np.arange(len(probes))
        states = before = padded_zeros(len(probes), self._stored_.rows.shape[1], self._stored_.rows.dtype)
        has_missing_cells = np.empty(len(probes), bool)
        n_columns = probes.shape[1]
        for rows, block in blocks(probes, n_threads):
            has_missing_cells[rows] = dense.move_rows(
                np.asarray(block), self._centre_, 1 / self._spread_, states[rows], n_threads
            )
        beta = min(max(self.beta_ * self._spread_**2, 1e-30), 1e30)
        if has_missing_cells.any():
            states[has_missing_cells, :n_columns] = self._from_known_values(states[has_missing_cells, :n_columns], beta)
        for left in range(max_steps or step_limit)[::-1]:
            after = dense.mix(self._stored_, before, beta, 0, n_threads)[0]
            has_moved = abs(after - before).max(axis=1) > tol if left else np.zeros(len(after), bool)
            if len(moving) < len(states):
                states[moving] = after
            else:
                states = after
            moving = moving[has_moved]
            if not len(moving):
                break
            before = after[has_moved]
        dense.move_rows(states, self._centre_, self._spread_, out, n_threads, goes_back=True)
        return out

    def _fields(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sign of what each neuron gains by being +1, in some scale; and the log of minus the energy."""
        mixed, notes = dense.mix(self._stored_, states, self.beta_, self._degree_, self._limits()[2])
        peak = notes[:, dense.PEAK]
        total = np.maximum(notes[:, dense.TOTAL], 1e-300)
        if self._degree_:
            self_terms = (notes[:, dense.SELF_TERM] / total).astype(mixed.dtype)[:, None]
            depth = np.log(notes[:, dense.ENERGY] + 1e-300) + self._degree_ * np.log(np.maximum(peak, 0) + 2)
        else:
            self_terms = mixed.dtype.type(-math.tanh(self.beta_))
            depth = np.log(total) + self.beta_ * peak
        mixed += self_terms * states
        mixed -= 8 * np.finfo(mixed.dtype).eps  # A tie gives -1, however it was rounded.
        return mixed, depth

    def _settle_binary(self, probes: np.ndarray, out: np.ndarray) -> None:
        """Flip all the neurons that want to; or, where that does not lower the energy, only the keenest."""
        states = probes.copy()
        moving = np.arange(len(probes))
        fields, depth = self._fields(states)
        depth[(states == 0).any(axis=1)] = -np.inf
        for _ in range(self._limits()[0]):
            wanted = (fields > 0).view(np.int8) * 2 - 1
            is_moving = (wanted != states[moving]).any(axis=1)
            moving = moving[is_moving]
            if not len(moving):
                break
            wanted, new = wanted[is_moving], self._fields(wanted[is_moving])
            failed = np.flatnonzero(new[1] <= depth[is_moving] + 1e-6)
            if len(failed):
                held = states[moving[failed]]
                keenest = (fields[is_moving][failed] * held).argmin(axis=1)
                held[np.arange(len(held)), keenest] *= -1
                wanted[failed] = held
                new[0][failed], new[1][failed] = self._fields(held)
            states[moving] = wanted
            fields, depth = new
        out[:] = states

    def energy(self, states: TableLike) -> np.ndarray | float:
        """The energy of each state, in float64.

        For "polynomial" it is -sum max(z.x, 0)^degree, and for "exponential" -log(sum exp(beta z.x)) / beta. For
        "softmax" it is that with the similarity in place of z.x, plus |x|^2 / 2 under "dot".

        Parameters
        ----------
        states : array-like of shape (n_states, ...), or one state

        Returns
        -------
        energies : array of shape (n_states,)
            A number for a single state.
        """
        check_fitted(self)
        if self.kind_ == "softmax":
            rows, shape, _ = read_real_states(states, "states", self._form_)
            stored = self.patterns_.reshape(-1, self.n_features_in_) - self._centre_
            rows = rows - self._centre_
            bias = self._bias_ * self._spread_**2
            own = np.square(rows).sum(axis=1) / 2
        else:
            read = read_states(states, "states", self._form_)
            stored = self._stored_.rows[:, : self.n_features_in_]
            rows = signs(read.up, self.n_features_in_)
            shape = read.shape
            bias = self._bias_
            own = 0
        columns = np.ascontiguousarray(stored.T, np.float64)
        sums = np.empty(len(rows))
        step = block_rows(len(stored))
        for start in range(0, len(rows), step):
            scores = matmul(rows[start : start + step], columns, self._limits()[2]) + bias
            sums[start : start + step] = (
                (np.maximum(scores, 0) ** self._degree_).sum(axis=1)
                if self._degree_
                else logsumexp(self.beta_ * scores, axis=1) / self.beta_
            )
        return per_state(own - sums, shape, self._form_)
