import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from fastnn.kernels import threads
from fastnn.kernels.mlp import trainer
from fastnn.kernels.som import int16, nearest, screen

matplotlib.use("agg")
# No deadline: the first example compiles its kernel.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def small_work_is_large(monkeypatch):
    """Send test-sized inputs down the paths of large ones: threads, several calls, and the screen."""
    monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
    monkeypatch.setattr(threads, "WORK_PER_CALL", 1e6)
    monkeypatch.setattr(trainer, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(trainer, "WORK_PER_CALL", 1e6)
    monkeypatch.setattr(nearest, "_SCREEN_OVERHEAD", 0)
    for least in "MIN_UNITS", "MIN_ROWS":
        monkeypatch.setattr(int16, least, 1)
    monkeypatch.setattr(screen, "PROJECTING_WORK", 0)
