"""`save` and `load`."""

import math

from sklearn.base import BaseEstimator

from ..data.archive import MAX_BYTES, Archive, read_archive, write_archive
from ..data.arguments import check_integer
from ..data.types import FilePath
from ..schema.migrations import VERSION
from .models import is_model
from .values import Reader, Writer

_KIND = "fastnn model"


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a model to one file of arrays and JSON, which every later release will open.

    Parameters
    ----------
    model : any model of fastnn, fitted or not
    path : path
        An old file is replaced atomically.

    Examples
    --------
    >>> import tempfile
    >>> from fastnn import SOM
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(SOM((2, 2)).fit([[0, 1], [1, 0]]), f"{folder}/map.fastnn")
    ...     load(f"{folder}/map.fastnn").weights_.shape
    (2, 2, 2)
    """
    if not is_model(model):
        raise TypeError(f"save takes a model of fastnn and then a path; got {type(model).__name__} first.")
    writer = Writer()
    content = writer.write(model)
    # A file that would not load must not replace one.
    _model_in(Archive(content, dict(writer.arrays), VERSION), math.inf, "This")
    write_archive(path, _KIND, VERSION, content, writer.arrays)


def load(path: FilePath, *, max_bytes: int = MAX_BYTES) -> BaseEstimator:
    """Read a model that `save` wrote, in this or any earlier release. No code from the file is run.

    Parameters
    ----------
    path : path
    max_bytes : int
        The most memory that the model may take.

    Returns
    -------
    model : estimator

    Raises
    ------
    ValueError
        If the file is truncated, foreign, newer or too large.
    """
    archive = read_archive(path, _KIND, VERSION, check_integer("max_bytes", max_bytes, 1))
    return _model_in(archive, max_bytes, str(path))


def _model_in(archive: Archive, max_bytes: float, what: str) -> BaseEstimator:
    try:
        model = Reader(archive.arrays, archive.version, max_bytes).read(archive.content)
        if not is_model(model):
            raise ValueError("it holds no model")
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{what} is not a valid fastnn model: {error}") from error
    return model
