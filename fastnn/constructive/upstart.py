"""The estimator of the upstart algorithm."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import ClassifierMixin

from ..data.fitting import fitted_property
from ..data.sources.base import Source
from ..data.target_encoders import ClassEncoder, fit_class_encoder
from ..data.types import TableLike
from . import schema
from .base import EncodedRows, GrowingNetwork
from .candidates import CandidatePool
from .threshold_tree import Tree, grow_tree, tree_classes

_MAX_CLASSES = 100


class UpstartClassifier(ClassifierMixin, GrowingNetwork[Tree, ClassEncoder]):
    """A tree of threshold units: each gets one daughter to mend where it is wrongly on, and one for wrongly off.

    Each pair of classes gets a tree, and they vote. X may be any table that `MLPClassifier` takes.

    Parameters
    ----------
    max_units : int
    n_candidates : int
        How many initializations each new unit is tried from.
    early_stopping : bool
        Above 50 rows, keep the size with the lowest loss on held-out rows. Otherwise grow until all rows are right.
    validation_fraction : float
    random_state : int, RandomState, Generator or None
    verbose : bool
        Show a progress bar.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    n_units_, n_parameters_ : int
        The first counts the daughters.
    network_ : Tree
        Its weights apply to the inputs in `input_names_`.
    loss_curve_ : list
        The error rate of each size that was tried; on the held-out rows if there are any.

    References
    ----------
    Frean (1990), "The upstart algorithm: a method for constructing and training feedforward neural networks".

    Examples
    --------
    >>> import numpy as np
    >>> X = np.indices((2,) * 4).reshape(4, -1).T
    >>> UpstartClassifier(random_state=0).fit(X, X.sum(axis=1) % 2).score(X, X.sum(axis=1) % 2)
    1.0
    """

    __module__ = "fastnn"
    _schema = schema.UPSTART

    classes_ = fitted_property("_target_encoder_.classes", "The sorted classes.")

    def predict(self, X: TableLike) -> np.ndarray:
        """The class with the most votes.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,)
        """
        blocks = self._input_blocks(X)
        indices = [tree_classes(self.network_, inputs, len(self.classes_)) for inputs in blocks]
        return self.classes_[np.concatenate(indices)]

    def _fit_target_encoder(self, source: Source) -> ClassEncoder:
        encoder = fit_class_encoder(source)
        n_classes = len(encoder.classes)
        if not 2 <= n_classes <= _MAX_CLASSES:
            raise ValueError(f"UpstartClassifier needs from 2 to {_MAX_CLASSES} classes; y has {n_classes} class(es).")
        return encoder

    def _grow(self, rows: EncodedRows, encoder: ClassEncoder, pool: CandidatePool) -> Iterator[Tree]:
        return grow_tree(rows.inputs, rows.targets[:, 0], rows.weights, encoder.n_columns, pool)

    def _row_losses(self, network: Tree, rows: EncodedRows, encoder: ClassEncoder) -> np.ndarray:
        return tree_classes(network, rows.inputs, encoder.n_columns) != rows.targets[:, 0]
