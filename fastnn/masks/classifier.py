"""`LPMaskClassifier`."""

from typing import Self

import numpy as np
from sklearn.base import ClassifierMixin

from ..data.arguments import check_choice, check_flag, check_integer, check_real, check_threads, is_auto
from ..data.blocks import blocks, is_ready
from ..data.encoder import InputEncoder, fit_input_encoder
from ..data.fitting import all_or_nothing, check_fitted, draw_seed, progress
from ..data.sources.base import Part
from ..data.sources.memory import MemorySource, read_labelled
from ..data.tables import MissingAndSparseInputMixin, Table, match_columns, set_columns
from ..data.target_encoders import ClassWeight, fit_class_encoder
from ..data.targets import check_row_weights
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike, is_sparse
from ..kernels.arrays import frozen
from ..kernels.masks import run_network
from ..kernels.threads import map_together
from ..schema import SavedEstimator
from . import schema
from .choice import Choices, Folds, choose_cover
from .inputs import Inputs, make_network, read_inputs
from .outliers import find_outliers
from .program import Examples
from .rules import write_rules
from .terms import FORMS, Terms, make_terms

MAX_CELLS = 2**28
MAX_INPUTS = 5000
MAX_CLASSES = 100
MAX_TERMS = 50_000
_MAX_AUTO_TERMS = 1000


class LPMaskClassifier(ClassifierMixin, MissingAndSparseInputMixin, SavedEstimator):
    """A few linear or quadratic masks that cover each class, found by linear programs (after Roy and Mukhopadhyay).

    A row gets the class of its highest mask. Of two classes only one has masks, and the other gets the rows outside
    them. X may be any table that `MLPClassifier` takes.

    Parameters
    ----------
    mask : {"auto", "linear", "squares", "neighbors", "quadratic"}
        The terms: the inputs; their squares too; products of neighbouring columns too; or all products.
    penalty : float or "auto"
        The price of the coefficients on standardised inputs, beside the mean violation of the margin.
    max_masks : int
        For each class.
    max_terms : int
        For each mask, beside its constant. A longer one keeps its largest terms, and is fitted again.
    discard_outliers : bool
    class_weight : dict, "balanced" or None
    random_state : int, RandomState or None
        Of the clusterings and folds.
    verbose : bool
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    n_parameters_, n_masks_ : int
        The coefficients that are not zero, and the masks.
    masks_ : list of dicts
        For each mask its "class", its "form", its "penalty" and the "columns" that it uses.
    outliers_ : array
        The positions of the rows that were discarded.
    network_ : SigmaPi
        The masks as the kernel takes them.

    References
    ----------
    Roy and Mukhopadhyay (1991), "Pattern classification using linear programming".

    Examples
    --------
    >>> X = [[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> print(LPMaskClassifier().fit(X, [0] * 4 + [1] * 4).rules())
    empty = {0: 0, 1: 0}  # What an empty cell counts as.
    mask_1 = -3 + 2 * x[0] ** 2 + 2 * x[1] ** 2
    if mask_1 > 0: label = 1
    else: label = 0
    """

    __module__ = "fastnn"
    _schema = schema.MASKS

    def __init__(
        self,
        mask: str = "auto",
        *,
        penalty: float | Auto = "auto",
        max_masks: int = 8,
        max_terms: int = 60,
        discard_outliers: bool = True,
        class_weight: ClassWeight = None,
        random_state: RandomStateLike = 0,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.mask = mask
        self.penalty = penalty
        self.max_masks = max_masks
        self.max_terms = max_terms
        self.discard_outliers = discard_outliers
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Find the masks of each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            n_threads = check_threads(self.n_threads)
            seed = draw_seed(self.random_state)
            inputs, kept, classes, weights = self._read(X, y, sample_weight)
            choices = self._choices(inputs)
            is_outlier = np.zeros(len(kept), bool)
            if check_flag("discard_outliers", self.discard_outliers):
                rows = frozen(inputs.factors[1:].T, np.float32)
                is_outlier = find_outliers(rows, classes, np.random.default_rng(seed), n_threads)
            is_pair = len(self.classes_) == 2
            owners = [1] if is_pair else list(range(len(self.classes_)))

            def fitted(owner: int) -> tuple:
                examples = Examples(inputs.factors, np.where(classes == owner, 1.0, -1.0), weights)
                folds = Folds(classes, classes == owner, is_outlier, seed)
                share = max(1, n_threads // len(owners))
                is_mirrored, plan, masks = choose_cover(examples, folds, choices, is_pair, seed, share)
                advance()
                return owner - is_mirrored, plan, masks

            with progress(len(owners), "Masks", "class", self.verbose) as advance:
                covers = map_together(fitted, owners, n_threads)
            masks = [(owner, plan, mask) for owner, plan, some in covers for mask in some]
            self.network_ = make_network(inputs, [(owner, choices.terms[p.form], mask) for owner, p, mask in masks])
            self.n_parameters_ = int(np.count_nonzero(self.network_.coefficients))
            self.n_masks_ = len(masks)
            self.outliers_ = kept[is_outlier]
            self.masks_ = [
                {
                    "class": self.classes_[owner],
                    "form": p.form,
                    "penalty": float(p.penalty),
                    "columns": self._columns(unit),
                }
                for unit, (owner, p, _) in enumerate(masks)
            ]
        return self

    def _read(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike
    ) -> tuple[Inputs, np.ndarray, np.ndarray, np.ndarray]:
        """The inputs, positions, class numbers and weights of the rows that have weight."""
        rows = read_labelled(self, X, y, sample_weight)
        table = rows.table
        set_columns(self, table.shape[1], table.names)
        class_encoder = fit_class_encoder(MemorySource(rows), self.class_weight)
        self.classes_ = class_encoder.classes
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            raise ValueError(f"Masks need from 2 to {MAX_CLASSES} classes; y has {len(self.classes_)} class(es).")
        classes, weights, _ = class_encoder.transform(rows.targets, rows.weights)
        weights = np.ones(len(classes)) if weights is None else weights
        check_row_weights(weights)
        _check_size(*table.shape)
        if is_sparse(table.matrix):
            table = Table(table.shape, matrix=table.matrix.toarray())
        self._encoder_: InputEncoder = fit_input_encoder(MemorySource(Part(table, None, weights)))
        kept = np.flatnonzero(weights)
        _check_size(len(classes), self._encoder_.n_inputs)
        return read_inputs(self._encoder_, table, kept), kept, classes[kept, 0], weights[kept] / weights.max()

    def _choices(self, inputs: Inputs) -> Choices:
        mask = check_choice("mask", self.mask, ("auto", *FORMS))
        n_inputs = self._encoder_.n_inputs
        if mask == "quadratic" and n_inputs**2 > 2 * MAX_TERMS:
            raise ValueError(f"A quadratic mask of {n_inputs} inputs is past the limit of {MAX_TERMS:,} terms.")
        terms: dict[str, Terms] = {}
        for form in [mask] if mask != "auto" else FORMS[: 3 + (n_inputs**2 <= 2 * _MAX_AUTO_TERMS)]:
            made = make_terms(form, inputs.factors, self._encoder_.input_columns(), inputs.is_binary)
            if all(made.size > simpler.size for simpler in terms.values()):
                terms[form] = made
        penalty = None if is_auto(self.penalty) else check_real("penalty", self.penalty)
        limits = (check_integer(name, getattr(self, name), 1) for name in ("max_masks", "max_terms"))
        return Choices(terms, penalty, *limits)

    def _columns(self, unit: int) -> list:
        factors = np.setdiff1d(self.network_.terms[self.network_.terms[:, 0] == unit, 1:], 0)
        columns = np.unique(self._encoder_.input_columns()[self.network_.inputs[factors - 1]])
        return [self._encoder_.columns.names[column] for column in columns]

    def _run(self, X: TableLike, wants_sums: bool = False, wants_scores: bool = False) -> tuple[np.ndarray, ...]:
        check_fitted(self)
        table = match_columns(self, X)
        n_threads = check_threads(self.n_threads)
        n_rows = table.shape[0]
        sums = np.empty((n_rows * wants_sums, self.n_masks_))
        scores = np.empty((n_rows * wants_scores, len(self.classes_)))
        winners = np.zeros(n_rows, np.intp)
        network = self.network_
        pieces = self._encoder_.unscaled_blocks(table, n_threads)
        if (
            self._encoder_.is_plain
            and table.matrix is not None
            and not is_ready(table.matrix)
            and not table.is_out_of_core
        ):
            used = table.matrix[:, network.inputs]  # The others need no converting.
            network = network._replace(inputs=np.arange(used.shape[1]))
            pieces = blocks(used, n_threads)
        for rows, block in pieces:
            block = block.toarray() if is_sparse(block) else np.asarray(block)
            if not run_network(block, network, sums[rows], scores[rows], winners[rows], n_threads):
                self._encoder_.check(table)
                raise ValueError("A mask overflowed: X has values far beyond those it was fitted on.")
        return sums, scores, winners

    def predict(self, X: TableLike) -> np.ndarray:
        """The class of each row's highest mask.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,)
        """
        winners = self._run(X)[2]
        return self.classes_[winners]

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Each class's highest mask.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        scores : array of shape (n_rows, n_classes)
            For two classes, of shape (n_rows,), and positive for the second.
        """
        scores = self._run(X, wants_scores=True)[1]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def mask_values(self, X: TableLike) -> np.ndarray:
        """The sums of the sigma-pi units. A row is in a mask whose sum is positive.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        sums : array of shape (n_rows, n_masks_)
            In the order of `masks_`.
        """
        return self._run(X, wants_sums=True)[0]

    def covered(self, X: TableLike) -> np.ndarray:
        """The outputs of the threshold units: whether each row is in any mask of each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        covered : boolean array of shape (n_rows, n_classes)
        """
        return self._run(X, wants_scores=True)[1] > 0

    def rules(self) -> str:
        """The whole model as if-then rules in the columns' own names and units. They give exactly `predict`.

        Returns
        -------
        rules : str
        """
        check_fitted(self)
        return write_rules(self.network_, self._encoder_, self.classes_)


def _check_size(n_rows: int, n_inputs: int) -> None:
    if n_inputs > MAX_INPUTS or n_rows * n_inputs > MAX_CELLS:
        raise ValueError(
            f"{n_rows:,} rows of {n_inputs:,} inputs are past the limit of {MAX_INPUTS:,} inputs and "
            f"{MAX_CELLS:,} cells. Fit on a sample, or on fewer columns."
        )
