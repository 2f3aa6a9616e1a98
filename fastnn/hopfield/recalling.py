"""What a fitted memory does: recall, and an account of it."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from ..data.arguments import check_choice, check_integer, check_real, check_threads
from ..data.blocks import block_rows
from ..data.fitting import check_fitted, progress
from ..kernels import hopfield as kernels
from .diagnosis import nearest_patterns
from .states import Form, States, per_state, read_mask, read_states


class RecallReport(NamedTuple):
    """What became of each probe."""

    states: np.ndarray
    energies: np.ndarray
    sweeps: np.ndarray  # How many it took to reach the state.
    converged: np.ndarray  # Whether the state is a fixed point.
    cycling: np.ndarray  # Whether synchronous updates swap it with one other state for ever.
    pattern: np.ndarray  # The stored pattern that the state or its inverse equals, or -1.
    inverse: np.ndarray
    spurious: np.ndarray  # Whether it is a fixed point, but neither a pattern nor an inverse.
    nearest: np.ndarray  # The stored pattern that the state or its inverse is most like, or -1 if there are none.
    overlap: np.ndarray  # With that pattern, from -1 to 1.


class Recalling:
    """The methods of a fitted `Hopfield`."""

    update: str
    temperature: float
    max_sweeps: int
    verbose: bool
    n_threads: int | None
    n_features_in_: int
    thresholds_: np.ndarray
    _network_: kernels.Network
    _patterns_: kernels.PatternBits | None
    _form_: Form
    _seed_: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network_")

    def _dynamics(self) -> dict[str, Any]:
        return {
            "synchronous": check_choice("update", self.update, ("async", "sync")) == "sync",
            "temperature": check_real("temperature", self.temperature),
            "sweeps": range(check_integer("max_sweeps", self.max_sweeps, 1)),
            "n_threads": check_threads(self.n_threads),
        }

    def _read_probes(self, probes: Any, clamp: Any, missing: Any) -> tuple[States, dict[str, Any]]:
        """The probes, and the arguments of the kernel that have a row for each."""
        check_fitted(self)
        states = read_states(probes, "probes", self._form_, True, missing, check_threads(self.n_threads))
        unknown = np.zeros_like(states.up) if states.unknown is None else states.unknown
        rows = {"up": states.up, "unknown": unknown}
        if clamp is True:
            rows["clamped"] = ~unknown
        elif clamp is not None and clamp is not False:
            rows["clamped"] = kernels.pack(read_mask(clamp, "clamp", states.form, len(unknown))) & ~unknown
        if self.temperature:
            # The noise follows from the probe itself, so that the rest of its batch cannot matter.
            seed = self._seed_.to_bytes(8)
            digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8, key=seed).digest() for row in rows["up"])
            rows["keys"] = np.frombuffer(digests, np.uint64)
        return states, rows

    def _relax(self, rows: dict[str, Any]) -> kernels.Relaxed:
        n_probes, dynamics, parts = len(rows["up"]), self._dynamics(), []
        with progress(n_probes, "Hopfield", "probe", self.verbose) as advance:
            for start in range(0, n_probes, step := max(200, n_probes // 20) if self.verbose else n_probes):
                some = {name: array[start : start + step] for name, array in rows.items()}
                parts.append(kernels.recall(self._network_, thresholds=self.thresholds_, **some, **dynamics))
                advance(len(some["up"]))
        return kernels.Relaxed(*map(np.concatenate, zip(*parts, strict=True)))

    def recall(self, probes: Any, *, clamp: Any = None, missing: Any = None) -> np.ndarray:
        """The state that each probe settles in, in the probe's own form.

        NaN in a probe, or True in the mask `missing`, marks a neuron as unknown: it counts as 0 until its first update.
        `clamp` is a mask of the neurons that may not change, or True for all the known ones.
        """
        states, rows = self._read_probes(probes, clamp, missing)
        return states.like(self._relax(rows).states)

    def report(self, probes: Any, *, clamp: Any = None, missing: Any = None) -> RecallReport:
        """Recall, and say what happened to each probe."""
        states, rows = self._read_probes(probes, clamp, missing)
        words, sweeps, outcomes = self._relax(rows)
        if self._patterns_ is None:
            nearest, overlap = np.full(len(words), -1), np.zeros(len(words))
        else:
            nearest, overlap = nearest_patterns(self._patterns_, words, check_threads(self.n_threads))
        converged, is_stored = outcomes == kernels.FIXED_POINT, abs(overlap) == 1
        return RecallReport(
            states.like(words),
            self._energies(words),
            sweeps,
            converged,
            cycling=outcomes == kernels.CYCLE,
            pattern=np.where(is_stored, nearest, -1),
            inverse=overlap == -1,
            spurious=converged & ~is_stored & (nearest >= 0),
            nearest=nearest,
            overlap=overlap,
        )

    def _energies(self, words: np.ndarray) -> np.ndarray:
        energies, n_threads = np.empty(len(words)), check_threads(self.n_threads)
        for start in range(0, len(words), step := block_rows(self.n_features_in_)):
            block, own = words[start : start + step], energies[start : start + step]
            np.divide(self._network_.quadratic_form(block, n_threads), -2, out=own)
            if self.thresholds_.any():
                own -= (kernels.signs(block, self.n_features_in_) * self.thresholds_).sum(axis=1)
        return energies

    def energy(self, states: Any) -> Any:
        """-x'Wx / 2 - x'v for each state, taken as -1 and +1; a number for a single state."""
        check_fitted(self)
        read = read_states(states, "states", self._form_, n_threads=check_threads(self.n_threads))
        return per_state(self._energies(read.up), read.shape, self._form_)

    def energy_path(self, probe: Any, *, clamp: Any = None) -> np.ndarray:
        """The energy of one probe, and then after each flip of its recall; under synchronous updates, each sweep."""
        _, rows = self._read_probes(probe, clamp, None)
        if len(rows["up"]) > 1 or rows["unknown"].any():
            raise ValueError("energy_path takes one probe, with no unknown neurons.")
        dynamics = self._dynamics()
        n_sweeps = self._relax(rows).sweeps[0]
        path = [self._energies(rows["up"])]
        for sweep in range(n_sweeps):
            before, dynamics["sweeps"] = rows["up"], range(sweep, sweep + 1)
            rows["up"] = after = kernels.recall(self._network_, thresholds=self.thresholds_, **rows, **dynamics).states
            if dynamics["synchronous"]:
                path.append(self._energies(after))
                continue
            # Neurons are updated in order, so the state after a flip is the new one up to there and the old one beyond.
            flips = np.flatnonzero(kernels.unpack(before ^ after, self.n_features_in_))
            for start in range(0, len(flips), step := block_rows(self.n_features_in_)):
                done = kernels.pack(np.arange(self.n_features_in_) <= flips[start : start + step, None])
                path.append(self._energies(after & done | before & ~done))
        return np.concatenate(path)
