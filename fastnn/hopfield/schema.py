"""The stable keys of a saved memory."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..kernels.hopfield import MatrixNetwork, PatternBits, PatternNetwork
from ..schema import Converted, Field, Fields, Loading, ModelSchema, OneOf, Record
from ..schema.checks import (
    LARGEST_FLOAT,
    MAX_COUNTER,
    check_array,
    check_counts,
    check_indices,
    check_model,
    check_type,
    require,
)
from .states import Form

_WORD = 64


class _Bits(NamedTuple):
    words: np.ndarray
    n_neurons: int


class _Patterns(NamedTuple):
    patterns: PatternBits
    mixing: np.ndarray
    scale: float


class _Matrix(NamedTuple):
    weights: np.ndarray
    scale: float
    tolerance: float


def _check_form(form: Form) -> None:
    check_counts("the patterns' shape", len(form.shape), *form.shape)
    require(form.names is None or len(form.names) == math.prod(form.shape), "the columns' names")


def _check_bits(bits: _Bits) -> None:
    check_counts("the number of neurons", bits.n_neurons)
    check_array("the patterns", bits.words, (None, -(-bits.n_neurons // _WORD)), np.uint64)
    n_last_bits = bits.n_neurons % _WORD
    has_stray_bits = n_last_bits and (bits.words[:, -1] >> np.uint64(n_last_bits)).any()
    require(len(bits.words) and not has_stray_bits, "the patterns")


def _check_pattern_counts(counts: np.ndarray, patterns: PatternBits) -> None:
    """No field may overflow."""
    check_indices("the patterns' counts", counts, (len(patterns),), MAX_COUNTER // len(patterns) // patterns.n_neurons)


def _check_patterns(network: _Patterns) -> None:
    if network.mixing.ndim == 1:
        _check_pattern_counts(network.mixing, network.patterns)
    else:
        check_array("the patterns' weights", network.mixing, (len(network.patterns),) * 2)
    require(0 < network.scale < math.inf, "the weights' scale")


def _check_matrix(network: _Matrix) -> None:
    n_neurons = len(network.weights)
    check_array("the weights", network.weights, (n_neurons, n_neurons), largest=LARGEST_FLOAT)
    require(n_neurons and 0 < network.scale < math.inf and 0 <= network.tolerance < math.inf, "the weights' scale")


def _pattern_network_bytes(network: _Patterns) -> int:
    bytes_per_cell = 4 if network.mixing.ndim == 1 else 9
    return _WORD * network.patterns.words.shape[1] * (bytes_per_cell * len(network.patterns) + 700)


def _unpadded_matrix(network: MatrixNetwork) -> _Matrix:
    weights = network.writing[: network.n_neurons, : network.n_neurons]
    return _Matrix(weights, float(network.scale), float(network.tolerance))


def _check_neurons(model: BaseEstimator) -> None:
    check_type("the number of neurons", model.n_features_in_, int)
    require(model.n_features_in_ == math.prod(model._form_.shape), "the patterns' shape")


def _check_memory(model: BaseEstimator) -> None:
    _check_neurons(model)
    n_neurons = model.n_features_in_
    require(model._network_.n_neurons == n_neurons, "the weights")
    check_array("thresholds_", model.thresholds_, (n_neurons,), largest=LARGEST_FLOAT)
    check_counts("the seed", model._seed_, low=0, high=MAX_COUNTER)
    if model._patterns_ is not None:
        require(model._patterns_.n_neurons == n_neurons, "the patterns")
        _check_pattern_counts(model._counts_, model._patterns_)


def _check_box(model: BaseEstimator) -> None:
    check_model("memory_", model.memory_, "Hopfield")
    require(model.n_features_in_ == model.memory_.n_features_in_, "memory_")


def _check_dense_memory(model: BaseEstimator) -> None:
    _check_neurons(model)
    patterns = model.patterns_
    check_array("patterns_", patterns, (None, *model._form_.shape), patterns.dtype)
    require(patterns.dtype.kind in "biuf" and len(patterns) and 0 < model.beta_ < math.inf, "patterns_")
    check_array("the patterns' biases", model._bias_, (len(patterns),))
    check_counts("the degree", model._degree_, low=0)
    if model.kind_ == "softmax":
        check_array("the patterns' centre", model._centre_, (model.n_features_in_,))
        require(0 < model._spread_ < math.inf, "the patterns' spread")


def _restore_dense_memory(model: BaseEstimator, loading: Loading) -> None:
    rows = model.patterns_.reshape(-1, model.n_features_in_)
    loading.reserve(16 * (rows.shape[0] + 64) * (rows.shape[1] + 16))
    model._lay_out(rows)


_FORM = Record(Form, {"shape": "shape", "names": "names", "uses_zero": "uses_zero", "sources": "sources"}, _check_form)
_BITS = Converted(
    PatternBits,
    Record(_Bits, {"words": "words", "n_neurons": "n_neurons"}, _check_bits),
    to_record=lambda bits: _Bits(bits.words, bits.n_neurons),
    from_record=lambda bits: PatternBits(bits.words, bits.n_neurons),
    n_bytes=lambda bits: 8 * bits.words.shape[1] * (len(bits.words) + 64),
)
_PATTERN_NETWORK = Converted(
    PatternNetwork,
    Record(_Patterns, {"patterns": Field("patterns", _BITS), "mixing": "mixing", "scale": "scale"}, _check_patterns),
    to_record=lambda network: _Patterns(network.patterns, network.mixing, network.scale),
    from_record=lambda network: PatternNetwork(network.patterns, network.mixing, float(network.scale)),
    n_bytes=_pattern_network_bytes,
)
_MATRIX_NETWORK = Converted(
    MatrixNetwork,
    Record(_Matrix, {"weights": "weights", "scale": "scale", "tolerance": "tolerance"}, _check_matrix),
    to_record=_unpadded_matrix,
    from_record=lambda network: MatrixNetwork(network.weights, float(network.scale), float(network.tolerance)),
    n_bytes=lambda network: 8 * (len(network.weights) + 128) ** 2,
)
_NEURONS: Fields = {"n_features_in": "n_features_in_", "form": Field("_form_", _FORM)}

MEMORY = ModelSchema(
    "Hopfield",
    {
        **_NEURONS,
        "seed": "_seed_",
        "thresholds": "thresholds_",
        "network": Field("_network_", OneOf(patterns=_PATTERN_NETWORK, matrix=_MATRIX_NETWORK)),
        "patterns": Field("_patterns_", _BITS),
        "counts": "_counts_",
        "unstable_patterns": "unstable_patterns_",
    },
    _check_memory,
)
DENSE_MEMORY = ModelSchema(
    "DenseHopfield",
    {
        **_NEURONS,
        "kind": "kind_",
        "beta": "beta_",
        "degree": "_degree_",
        "bias": "_bias_",
        "patterns": "patterns_",
        "centre": "_centre_",
        "spread": "_spread_",
    },
    _check_dense_memory,
    derived=("_stored_",),
    restore=_restore_dense_memory,
)
BOX = ModelSchema("BrainStateInABox", {"n_features_in": "n_features_in_", "memory": "memory_"}, _check_box)
