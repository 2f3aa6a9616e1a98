"""The objects inside models. Their names and fields here are part of the file format.

Anything that is padded for one processor's vectors is stored plain, and laid out again on loading.
"""

import dataclasses
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ..data.encoder import Encoder
from ..data.standardizing import Standard
from ..forecast import autoregression, baselines, choice, ensemble, series
from ..hopfield.states import Form
from ..kernels.hopfield import MatrixNetwork, PatternBits, PatternNetwork
from ..kernels.masks import SigmaPi
from ..kernels.mlp import ACTIVATIONS
from ..kernels.som import METRICS, Grid, Schedule
from ..mlp.networks import History, Networks
from ..selection.cascade import Cascade
from ..selection.upstart import Tree
from ..som.space import Space
from .checks import Kind, array, counts, need, places, same

_LARGEST_FLOAT = np.finfo(np.float64).max


def _record(kind: Any, check: Callable[[Any], None] = lambda record: None) -> Kind:
    names = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]

    def build(**fields: Any) -> Any:
        check(record := kind(**fields))
        return record

    return Kind(kind, lambda record: {name: getattr(record, name) for name in names}, build)


def _check_grid(grid: Grid) -> None:
    same("the map's shape", grid.shape, tuple)
    counts("the map's shape", len(grid.shape), *grid.shape)
    need(type(grid.hexagonal) is type(grid.toroidal) is bool, "the map's topology")


def _check_space(space: Space) -> None:
    array("the scales", space.scales, (None,), largest=_LARGEST_FLOAT)
    need(type(space.metric) is int and space.metric in METRICS.values() and (space.scales > 0).all(), "the metric")


def _check_schedule(schedule: Schedule) -> None:
    sigma, rate, n_steps = schedule
    counts("the schedule", n_steps, least=0, most=2**62)
    need(
        len(sigma) == len(rate) == 2 and all(0 < v < math.inf for v in (*sigma, *rate)) and max(rate) <= 1,
        "the schedule",
    )


def _check_history(history: History) -> None:
    counts("a network's history", history.seed, history.n_steps, history.n_rows, history.n_epochs, least=0, most=2**62)


def _check_sigma_pi(network: SigmaPi) -> None:
    places("the masks' inputs", network.inputs, (None,), math.inf)
    places("the masks' classes", network.owners, (None,), math.inf)
    places("the masks' terms", network.terms, (None, 3), [len(network.owners), *[len(network.inputs) + 1] * 2])
    array("the masks' coefficients", network.coefficients, (len(network.terms),), largest=_LARGEST_FLOAT)
    for values in network.fills, network.centres:
        array("the masks' centres", values, network.inputs.shape, largest=_LARGEST_FLOAT)


def _networks_fields(networks: Networks) -> dict[str, Any]:
    names = {name: getattr(networks, name) for name in ("widths", "activation", "output", "histories")}
    return names | {"numbers": networks.unpadded(networks.rows)}


def _networks_bytes(fields: dict[str, Any]) -> int:
    counts("the layers' widths", len(fields["widths"]) - 1, *fields["widths"])
    return 24 * len(fields["histories"]) * sum((a + 1) * (b + 32) for a, b in pairwise(fields["widths"]))


def _networks(widths: tuple, activation: str, output: str, histories: list, numbers: np.ndarray) -> Networks:
    size = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(widths))
    array("the weights", numbers, (3 * len(histories), size), np.float32, np.float64, largest=None)
    need(histories and np.isfinite(numbers[: len(histories)]).all(), "the weights")
    need(activation in ("identity", "logistic", "tanh", "relu") and output in ACTIVATIONS, "an activation")
    need(all(type(history) is History for history in histories), "a network's history")
    return Networks._from_unpadded(tuple(widths), activation, output, numbers, histories)


_ENCODER_FIELDS = ("enabled", "clips", "is_sparse", "n_rows", "names", "categories", "flagged", "flagged_categories")


def _encoder_fields(encoder: Encoder) -> dict[str, Any]:
    fields = {name: getattr(encoder, name) for name in _ENCODER_FIELDS}
    return fields | {"indicator_means": encoder._indicator_means, "standard": encoder.standard}


def _encoder(indicator_means: np.ndarray, standard: Standard, **fields: Any) -> Encoder:
    encoder = Encoder.__new__(Encoder)
    vars(encoder).update({name: fields[name] for name in _ENCODER_FIELDS}, _indicator_means=indicator_means)
    same("the columns' names", encoder.names, list)
    counts("a categorical column", *encoder.categories, least=0, most=len(encoder.names) - 1)
    counts("a flag", *encoder.flagged_categories, least=0, most=len(encoder.categories) - 1)
    encoder.numeric = [column for column in range(len(encoder.names)) if column not in encoder.categories]
    places("a flag", encoder.flagged, (None,), len(encoder.numeric))
    need(all(type(texts) is list and texts for texts in encoder.categories.values()), "the categories")
    n_extra = sum(map(len, encoder.categories.values())) + len(encoder.flagged) + len(encoder.flagged_categories)
    array("the categories' shares", indicator_means, (n_extra,))
    same("the columns' scaling", standard, Standard)
    for values in standard:
        array("the columns' scaling", values, (len(encoder.numeric),), largest=_LARGEST_FLOAT)
    encoder._set_standard(standard)
    return encoder


def _pattern_bits(words: np.ndarray, n_neurons: int) -> PatternBits:
    counts("the number of neurons", n_neurons)
    array("the patterns", words, (None, -(-n_neurons // 64)), np.uint64)
    need(len(words) and not (n_neurons % 64 and (words[:, -1] >> np.uint64(n_neurons % 64)).any()), "the patterns")
    return PatternBits(words, n_neurons)


def _pattern_network(patterns: PatternBits, mixing: np.ndarray, scale: float) -> PatternNetwork:
    if mixing.ndim == 1:
        places("the patterns' counts", mixing, (len(patterns),), 2**62 // len(patterns) // patterns.n_neurons)
    else:
        array("the patterns' weights", mixing, (len(patterns),) * 2)
    need(0 < scale < math.inf, "the weights' scale")
    return PatternNetwork(patterns, mixing, float(scale))


def _pattern_network_bytes(fields: dict[str, Any]) -> int:
    same("the patterns", patterns := fields["patterns"], PatternBits)
    return 64 * patterns.words.shape[1] * ((4 if fields["mixing"].ndim == 1 else 9) * len(patterns) + 700)


def _matrix_fields(network: MatrixNetwork) -> dict[str, Any]:
    weights = network.writing[: network.n_neurons, : network.n_neurons]
    return {"weights": weights, "scale": float(network.scale), "tolerance": float(network.tolerance)}


def _matrix_network(weights: np.ndarray, scale: float, tolerance: float) -> MatrixNetwork:
    array("the weights", weights, (len(weights),) * 2, largest=_LARGEST_FLOAT)
    need(len(weights) and 0 < scale < math.inf and 0 <= tolerance < math.inf, "the weights' scale")
    return MatrixNetwork(weights, float(scale), float(tolerance))


def _check_form(form: Form) -> None:
    counts("the patterns' shape", len(form.shape), *form.shape)
    need(form.names is None or len(form.names) == math.prod(form.shape), "the columns' names")


def _check_baseline(baseline: baselines.Baseline) -> None:
    array("a season", baseline.season, (None,), largest=_LARGEST_FLOAT)
    need(len(baseline.season) and 0 <= baseline.level_rate <= 1 and 0 <= baseline.season_rate <= 1, "a season")


PIECES = {
    "Grid": _record(Grid, _check_grid),
    "Space": _record(Space, _check_space),
    "Schedule": _record(Schedule, _check_schedule),
    "Standard": _record(Standard),
    "Encoder": Kind(Encoder, _encoder_fields, _encoder),
    "History": _record(History, _check_history),
    "Networks": Kind(Networks, _networks_fields, _networks, _networks_bytes),
    "Form": _record(Form, _check_form),
    "PatternBits": Kind(
        PatternBits,
        lambda bits: {"words": bits.words, "n_neurons": bits.n_neurons},
        _pattern_bits,
        lambda fields: 8 * fields["words"].shape[1] * (len(fields["words"]) + 64),
    ),
    "PatternNetwork": Kind(
        PatternNetwork,
        lambda network: {name: getattr(network, name) for name in ("patterns", "mixing", "scale")},
        _pattern_network,
        _pattern_network_bytes,
    ),
    "MatrixNetwork": Kind(MatrixNetwork, _matrix_fields, _matrix_network, lambda f: 8 * (len(f["weights"]) + 128) ** 2),
    "SigmaPi": _record(SigmaPi, _check_sigma_pi),
    "Cascade": _record(Cascade),
    "Tree": _record(Tree),
    "Series": _record(series.Series),
    "ForecastSettings": _record(choice.Settings),
    "Transform": _record(baselines.Transform),
    "Baseline": _record(baselines.Baseline, _check_baseline),
    "Autoregression": _record(autoregression.Autoregression),
    "Member": _record(ensemble.Member),
    "Ensemble": _record(ensemble.Ensemble),
}
