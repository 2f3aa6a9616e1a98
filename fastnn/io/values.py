"""Values as JSON and arrays. Whatever JSON lacks is an object with one key, which names its kind."""

import inspect
import math

import numpy as np
from narwhals.dependencies import is_pandas_index
from sklearn import model_selection

from ..schema import Loading, SavedEstimator
from ..schema.estimator import dump_state
from ..schema.migrations import migrate
from ..schema.records import Plain, State
from .dates import index_from, index_parts, label_from, label_parts
from .models import MODELS, is_model

_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
_SPLITTERS = {
    name: kind
    for name in model_selection.__all__
    if name.endswith(("KFold", "Split", "Out"))
    and isinstance(kind := getattr(model_selection, name), type)
    and not name.startswith("Base")
}
_MAX_RANGE = 2**24
_OUTPUT_CONFIG = "_sklearn_output_config"  # Where `set_output` keeps its choice.
# Version 1 named the class of each record.
_RECORDS = {
    *("record", "Grid", "Space", "Schedule", "Standard", "Encoder", "History", "Networks", "Form", "PatternBits"),
    *("PatternNetwork", "MatrixNetwork", "SigmaPi", "Cascade", "Tree", "Series", "ForecastSettings", "Transform"),
    *("Baseline", "Autoregression", "Member", "Ensemble"),
}


def _is_saved_extra(name: str) -> bool:
    return name == _OUTPUT_CONFIG or (name.endswith("_") and not name.startswith("__"))


def _file_state(model: SavedEstimator) -> State:
    state = dump_state(model)
    extra = {name: value for name, value in state["extra"].items() if _is_saved_extra(name)}
    return {"arguments": model.get_params(deep=False), "fitted": state["fitted"], "extra": extra}


def _generator(state: dict) -> np.random.BitGenerator:
    """NumPy trusts the positions in a state, and would read outside its buffers."""
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's position is out of range")
    return _GENERATORS[state["bit_generator"]](0)


class Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def _fields(self, fields: State) -> State:
        written = {}
        for name, value in fields.items():
            try:
                written[name] = self.write(value)
            except TypeError as error:
                raise TypeError(f"In {name}: {error}") from None
        return written

    def write(self, value: Plain) -> Plain:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is float:
            return {"float": repr(value)}
        if kind is list:
            return [self.write(item) for item in value]
        if kind in _CONTAINERS.values():
            return {kind.__name__: self.write(list(value))}
        if is_model(value):
            return {kind.__name__: self._fields(_file_state(value))}
        if isinstance(value, dict) and all(type(key) is str for key in value):
            return {"record": self._fields(value)}
        if isinstance(value, dict):
            return {"dict": [[self.write(key), self.write(item)] for key, item in value.items()]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        return self._write_foreign(value)

    def _write_foreign(self, value: Plain) -> Plain:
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
        index = index_parts(value) if is_pandas_index(value) else None
        if index is not None:
            return {"index": self._fields(index)}
        label = label_parts(value)
        if label is not None:
            return {"label": self.write(label)}
        if not hasattr(value, "__array__") or isinstance(value, type):
            raise TypeError(f"a {type(value).__name__} cannot be saved without pickle. Replace it with plain values.")
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": [self.write(array.ravel().tolist()), list(array.shape)]}
        name = str(len(self.arrays))
        self.arrays[name] = array
        return {"array": name}


class Reader:
    """Builds only the kinds listed here, and has each checked."""

    def __init__(self, arrays: dict[str, np.ndarray], version: int, max_bytes: float) -> None:
        self._arrays = arrays
        self._version = version
        self._loading = Loading(is_trusted=False, max_bytes=max_bytes)
        self._loading.reserve(sum(array.nbytes for array in arrays.values()))

    def read(self, node: Plain) -> Plain:
        if isinstance(node, list):
            return [self.read(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((name, content),) = node.items()
        if name == "array":
            return self._arrays.pop(content)  # Each only once, so that a small file cannot multiply one.
        if name == "index":
            return index_from(**self._fields(content))
        if name in _RECORDS:
            return self._fields(content)
        if name in MODELS:
            return self._model(name, self._fields(content))
        return self._read_plain(name, self.read(content))

    def _fields(self, content: State) -> State:
        return {key: self.read(item) for key, item in content.items()}

    def _model(self, name: str, state: State) -> SavedEstimator:
        state = migrate(name, state, self._version)
        model = MODELS[name](**state["arguments"])
        for attribute, value in state["extra"].items():
            if (
                not _is_saved_extra(attribute)
                or hasattr(type(model), attribute)
                or attribute in model._schema.attributes
            ):
                raise ValueError(f"it would set the attribute {attribute!r}")
            setattr(model, attribute, value)
        model._schema.load(model, state["fitted"], self._loading)
        return model

    def _read_plain(self, name: str, content: Plain) -> Plain:
        match name:
            case "tuple" | "set" | "frozenset":
                return _CONTAINERS[name](_listed(content))
            case "dict":
                return dict(_listed(content))
            case "float":
                return float(content)
            case "range":
                values = range(*_listed(content))
                if len(values) > _MAX_RANGE:
                    raise ValueError("a range is too long")
                return values
            case "dtype":
                return np.dtype(content)
            case "number":
                dtype = np.dtype(content[0])
                if dtype.kind not in "biufU" or not isinstance(content[1], bool | int | float | str):
                    raise ValueError("a number is not one")
                return dtype.type(content[1])
            case "objects":
                return np.fromiter(_listed(content[0]), object).reshape(content[1])
            case "label":
                return label_from(*_listed(content))
            case "splitter":
                return _SPLITTERS[content[0]](**content[1])
            case "RandomState":
                state = np.random.RandomState(_generator(content))
                state.set_state(content)
                return state
            case "Generator":
                bits = _generator(content)
                bits.state = content
                return np.random.Generator(bits)
        raise ValueError(f"it has a value of the unknown kind {name!r}")


def _listed(content: Plain) -> list:
    if not isinstance(content, list):
        raise ValueError("a list is not one")
    return content
