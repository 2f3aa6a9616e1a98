"""Values as JSON and arrays. Whatever JSON lacks is an object with one key, which names its kind."""

import inspect
import math
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_index
from sklearn import model_selection

from .dates import index_from, index_parts, label_from, label_parts
from .models import KINDS
from .pieces import PIECES

_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
_SPLITTERS = {
    name: kind
    for name in model_selection.__all__
    if name.endswith(("KFold", "Split", "Out"))
    and isinstance(kind := getattr(model_selection, name), type)
    and not name.startswith("Base")
}
_KIND_OF_TYPE = {kind.type: name for name, kind in (PIECES | KINDS).items()}


def _generator(state: dict) -> Any:
    """NumPy trusts the positions in a state, and would read outside its buffers."""
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's position is out of range")
    return _GENERATORS[state["bit_generator"]](0)


class Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        written = {}
        for name, value in fields.items():
            try:
                written[name] = self.write(value)
            except TypeError as error:
                raise TypeError(f"In {name}: {error}") from None
        return written

    def write(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is float:
            return {"float": repr(value)}
        if kind is list:
            return [self.write(item) for item in value]
        if kind in _CONTAINERS.values():
            return {kind.__name__: self.write(list(value))}
        if name := _KIND_OF_TYPE.get(kind):
            return {name: self._fields((PIECES | KINDS)[name].fields(value))}
        if isinstance(value, dict):
            return {"dict": [[self.write(key), self.write(item)] for key, item in value.items()]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        return self._write_foreign(value)

    def _write_foreign(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"number": [value.dtype.name if value.dtype.kind != "U" else "str", self.write(value.item())]}
        if isinstance(value, np.dtype) or any(value is kind for kind in (float, np.float32, np.float64)):
            return {"dtype": np.dtype(value).name}
        if isinstance(value, np.random.RandomState):
            return {"RandomState": self.write(value.get_state(legacy=False))}
        if isinstance(value, np.random.Generator):
            return {"Generator": self.write(value.bit_generator.state)}
        if type(value) in _SPLITTERS.values():
            held = vars(value) | getattr(value, "cvargs", {})
            arguments = {name: held[name] for name in inspect.signature(type(value)).parameters}
            return {"splitter": [type(value).__name__, self.write(arguments)]}
        if is_pandas_index(value) and (parts := index_parts(value)):
            return {"index": self._fields(parts)}
        if label := label_parts(value):
            return {"label": self.write(label)}
        if not hasattr(value, "__array__") or isinstance(value, type):
            raise TypeError(f"a {type(value).__name__} cannot be saved without pickle. Replace it with plain values.")
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": [self.write(array.ravel().tolist()), list(array.shape)]}
        self.arrays[name := str(len(self.arrays))] = array
        return {"array": name}


class Reader:
    """Builds only the kinds listed here, and has each checked."""

    def __init__(self, arrays: dict[str, np.ndarray], max_bytes: float) -> None:
        self._arrays = arrays
        self._max_bytes = max_bytes
        self._n_bytes = sum(a.nbytes for a in arrays.values())

    def read(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((name, content),) = node.items()
        if name == "array":
            return self._arrays.pop(content)  # Each only once, so that a small file cannot multiply one.
        if name == "index":
            return index_from(**{key: self.read(item) for key, item in content.items()})
        if kind := PIECES.get(name) or KINDS.get(name):
            fields = {key: self.read(item) for key, item in content.items()}
            self._n_bytes += kind.n_bytes(fields)
            if not 0 <= self._n_bytes <= self._max_bytes:
                raise ValueError(f"it would expand past the limit of max_bytes={self._max_bytes:,}")
            return kind.build(**fields)
        return self._read_plain(name, self.read(content))

    def _read_plain(self, name: str, content: Any) -> Any:
        match name:
            case "tuple" | "set" | "frozenset":
                return _CONTAINERS[name](_listed(content))
            case "dict":
                return dict(_listed(content))
            case "float":
                return float(content)
            case "range":
                if len(values := range(*_listed(content))) > 2**24:
                    raise ValueError("a range is too long")
                return values
            case "dtype":
                return np.dtype(content)
            case "number":
                if (
                    not isinstance(content[1], bool | int | float | str)
                    or (dtype := np.dtype(content[0])).kind not in "biufU"
                ):
                    raise ValueError("a number is not one")
                return dtype.type(content[1])
            case "objects":
                return np.fromiter(_listed(content[0]), object).reshape(content[1])
            case "label":
                return label_from(*_listed(content))
            case "splitter":
                return _SPLITTERS[content[0]](**content[1])
            case "RandomState":
                (state := np.random.RandomState(_generator(content))).set_state(content)
                return state
            case "Generator":
                (bits := _generator(content)).state = content
                return np.random.Generator(bits)
        raise ValueError(f"it has a value of the unknown kind {name!r}")


def _listed(content: Any) -> list:
    if not isinstance(content, list):
        raise ValueError("a list is not one")
    return content
