"""What a race is made of."""

from collections.abc import Callable
from typing import NamedTuple


class Race(NamedTuple):
    """One piece of work, done by fastnn and by its peers.

    A contender takes the problem, does its untimed set-up, and returns the call to time. `quality` takes the
    problem and what that call returned. `goal` is the ratio wanted over the fastest of `rivals`.
    """

    problem: Callable
    contenders: dict[str, Callable]
    measure: str
    quality: Callable
    goal: float
    rivals: tuple[str, ...]
