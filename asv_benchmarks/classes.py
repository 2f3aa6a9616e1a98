"""fastnn's side of every race, through the public classes."""

from functools import partial

from . import races
from .races import applied
from .tracking import Tracked

RACES = races.RACES | applied.RACES


class Races(Tracked):
    params = (list(RACES),)
    param_names = ("race",)

    def prepare(self, name):
        problem = RACES[name].problem()
        return RACES[name].contenders["fastnn"](problem), partial(RACES[name].quality, problem)
