"""`save` and `load`."""

import math
from typing import Any

from ..data.archive import MOST_BYTES, read_archive, write_archive
from ..data.arguments import check_integer
from .models import MODELS
from .values import Reader, Writer

_KIND, VERSION = "fastnn model", 1


def _restored(content: Any, arrays: dict, max_bytes: float, what: Any) -> Any:
    try:
        model = Reader(arrays, max_bytes).read(content)
        if type(model) not in MODELS:
            raise ValueError("it holds no model")
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{what} is not a sound fastnn model: {error}") from error
    return model


def save(model: Any, path: Any) -> None:
    """Write any model of fastnn, fitted or not, to one file of arrays and JSON. An old file is replaced atomically.

    Examples
    --------
    >>> import tempfile
    >>> from fastnn import SOM
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(SOM((2, 2)).fit([[0, 1], [1, 0]]), f"{folder}/map.fastnn")
    ...     load(f"{folder}/map.fastnn").weights_.shape
    (2, 2, 2)
    """
    if type(model) not in MODELS:
        raise TypeError(f"save takes a model of fastnn and then a path; got {type(model).__name__} first.")
    content = (writer := Writer()).write(model)
    _restored(content, dict(writer.arrays), math.inf, "This")  # A file that would not load must not replace one.
    write_archive(path, _KIND, VERSION, content, writer.arrays)


def load(path: Any, *, max_bytes: int = MOST_BYTES) -> Any:
    """Read a model that `save` wrote, in this or any earlier release. No code from the file is run.

    A file that is truncated, foreign or newer, or that would take over `max_bytes` of memory, is a `ValueError`.
    """
    return _restored(*read_archive(path, _KIND, VERSION, check_integer("max_bytes", max_bytes, 1)), max_bytes, path)
