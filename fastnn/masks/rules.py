"""A network of masks as if-then rules, which are also Python."""

import keyword
import re
import unicodedata

import numpy as np

from ..data.encoder import InputEncoder
from ..data.types import ColumnName
from ..kernels.masks import SigmaPi

_OWN_WORDS = re.compile(r"x|label|empty|missing|max|highest|mask_\d+|__.*")


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _number(value: float) -> str:
    return repr(float(value) + 0).removesuffix(".0")


def _column(name: ColumnName) -> str:
    """A name that could be misread is quoted, so that it stays text."""
    is_bare = isinstance(name, str) and name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return (
        name if is_bare and not keyword.iskeyword(name) and not _OWN_WORDS.fullmatch(name) else f"x[{_plain(name)!r}]"
    )


def _factors(network: SigmaPi, encoder: InputEncoder) -> list[str]:
    names = [_plain(encoder.columns.names[column]) for column in encoder.input_columns()]
    texts = [_column(name) for name in names[: len(encoder.columns.numeric)]]
    for column, categories in encoder.columns.categories.items():
        are_numbers = all(re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", text) for text in categories)
        texts += [
            f"({_column(encoder.columns.names[column])} == {text if are_numbers else repr(text)})"
            for text in categories
        ]
    texts += [f"missing({name!r})" for name in names[len(texts) :]]
    return [""] + [
        f"({texts[i]} {'-' if centre > 0 else '+'} {_number(abs(centre))})" if centre else texts[i]
        for i, centre in zip(network.inputs, network.centres, strict=True)
    ]


def _mask(network: SigmaPi, unit: int, factors: list[str]) -> str:
    is_own = network.terms[:, 0] == unit
    parts = []
    for (_, first, second), coefficient in zip(network.terms[is_own], network.coefficients[is_own], strict=True):
        product = (
            f"{factors[first]} ** 2" if first == second else " * ".join(filter(None, (factors[first], factors[second])))
        )
        parts.append(
            f"{'-' if coefficient < 0 else '+'} {_number(abs(coefficient))} * {product}"
            if first
            else _number(coefficient)
        )
    line = f"mask_{unit + 1} = {' '.join(parts)}"
    return line if len(line) <= 100 else "\n    ".join([f"mask_{unit + 1} = (", *parts]) + "\n)"


def write_rules(network: SigmaPi, encoder: InputEncoder, classes: np.ndarray) -> str:
    factors = _factors(network, encoder)
    labels = [repr(str(label) if classes.dtype.kind in "mM" else _plain(label)) for label in classes]
    lines = [_mask(network, unit, factors) for unit in range(len(network.owners))]
    fills = [
        f"{_plain(encoder.columns.names[encoder.columns.numeric[i]])!r}: {_number(fill)}"
        for i, fill in zip(network.inputs, network.fills, strict=True)
        if i < len(encoder.columns.numeric)
    ]
    lines[:0] = [f"empty = {{{', '.join(fills)}}}  # What an empty cell counts as."] * bool(fills)
    owned = [[f"mask_{unit + 1}" for unit in np.flatnonzero(network.owners == c)] for c in range(len(classes))]
    if not all(owned):  # One of two classes is covered, and the first class takes ties.
        covered = int(network.owners[0])
        tests = [(" or ".join(f"{mask} {'>' if covered else '>='} 0" for mask in owned[covered]), labels[covered])]
        otherwise = labels[1 - covered]
    else:
        lines.append(f"highest = max({', '.join(mask for masks in owned for mask in masks)})")
        tests = [
            (" or ".join(f"{m} == highest" for m in masks), label) for masks, label in zip(owned, labels, strict=True)
        ]
        otherwise = tests.pop()[1]
    lines += [f"{'elif' if index else 'if'} {test}: label = {label}" for index, (test, label) in enumerate(tests)]
    return "\n".join([*lines, f"else: label = {otherwise}"])
