"""Choosing between the processor and a card. Nothing of CUDA is imported unless it is asked for."""

import importlib.util
from typing import Any

from ..data.arguments import check_choice
from .space import Matcher


def is_on_card(values: Any) -> bool:
    return hasattr(values, "__cuda_array_interface__")


def uses_card(device: Any) -> bool:
    """Raises if a card is asked for and cannot be had."""
    if check_choice("device", device, ("cpu", "cuda")) == "cpu":
        return False
    mend = "To use the processor, even for a fitted map, call set_params(device='cpu')."
    if importlib.util.find_spec("numba_cuda") is None:
        raise ImportError(f"device='cuda' needs fastnn's `cuda` extra, which installs numba-cuda. {mend}")
    from numba import cuda

    if not cuda.is_available():
        raise RuntimeError(f"device='cuda' found no NVIDIA card, or no driver for it. {mend}")
    return True


def matcher_type(device: Any) -> type[Matcher]:
    if not uses_card(device):
        return Matcher
    from .card import CardMatcher

    return CardMatcher


def readable(values: Any, device: Any, is_table: bool = True) -> Any:
    """A table that lies on the card stays there. Weights and labels come to the host."""
    if not is_on_card(values):
        return values
    if not uses_card(device):
        raise ValueError("This array lies on a card, and so needs device='cuda'.")
    from . import card

    return card.card_table(values) if is_table else card.on_host(values)
