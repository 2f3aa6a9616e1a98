"""fastnn's side of every race, through the public classes."""

from .races import RACES


class Races:
    params = (list(RACES),)
    param_names = ("race",)

    def setup(self, name):
        self.race = RACES[name]
        self.problem = self.race.problem()
        self.run = self.race.contenders["fastnn"](self.problem)
        self.result = self.run()

    def time_run(self, name):
        self.run()

    def peakmem_run(self, name):
        self.run()

    def track_quality(self, name):
        return float(self.race.quality(self.problem, self.result))
