"""The three things that asv tracks for each kernel and class."""

from abc import ABC, abstractmethod


class Tracked(ABC):
    @abstractmethod
    def prepare(self, name):
        """The call to time, and a measure of what it returns."""

    def setup(self, name):
        self.run, self.measure = self.prepare(name)
        self.result = self.run()

    def time_run(self, name):
        self.run()

    def peakmem_run(self, name):
        self.run()

    def track_quality(self, name):
        return float(self.measure(self.result))
