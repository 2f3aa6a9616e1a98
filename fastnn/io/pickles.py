"""Opening the pickles of release 0.2, which name private modules that have since moved.

This only finds the classes. Each model then migrates its own state, as it does for any pickle.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastnn

from ..constructive.cascade_correlation import Cascade
from ..constructive.threshold_tree import Tree
from ..data.types import FilePath
from ..hopfield.memory import RecallReport
from ..model_selection.judging import Comparison, Judgement
from ..schema.records import Plain
from ..som.search import BestUnits


class _Attributes:
    """Stands in for a class whose attributes are all that a migration needs."""


class _Standard(NamedTuple):
    weight: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


class _Networks(NamedTuple):
    widths: tuple[int, ...]
    activation: str
    output: str
    numbers: np.ndarray
    histories: list

    @classmethod
    def _from_unpadded(cls, *fields: Plain) -> "_Networks":
        return cls(*fields)


_CLASSES_OF_0_2: dict[str, type] = {
    "fastnn.data.encoder.Encoder": _Attributes,
    "fastnn.data.standardizing.Standard": _Standard,
    "fastnn.hopfield.recalling.RecallReport": RecallReport,
    "fastnn.mlp.networks.Networks": _Networks,
    "fastnn.selection.cascade.Cascade": Cascade,
    "fastnn.selection.judging.Comparison": Comparison,
    "fastnn.selection.judging.Judgement": Judgement,
    "fastnn.selection.upstart.Tree": Tree,
    "fastnn.som.reading.BestUnits": BestUnits,
}


def load_pickle(path: FilePath) -> Any:
    """Read a file of `pickle.dump` or `joblib.dump` that holds models of any release, alone or as in a `Pipeline`.

    The pickles of 0.2 need this. Later ones also open with `pickle.load` and `joblib.load`. Like those, it runs
    whatever code the file holds, so open only files that you trust.

    Parameters
    ----------
    path : path

    Returns
    -------
    object
        Whatever was pickled.
    """
    # joblib.load takes no unpickler. These two private names of its read plain and compressed pickles too.
    from joblib.numpy_pickle import NumpyUnpickler, _validate_fileobject_and_memmap

    class Unpickler(NumpyUnpickler):
        def find_class(self, module: str, name: str) -> type:
            if module.startswith("fastnn.") and name in dir(fastnn):
                return getattr(fastnn, name)
            return _CLASSES_OF_0_2.get(f"{module}.{name}") or super().find_class(module, name)

    with Path(path).open("rb") as file, _validate_fileobject_and_memmap(file, str(path)) as (stream, _):
        return Unpickler(str(path), stream, ensure_native_byte_order=True).load()
