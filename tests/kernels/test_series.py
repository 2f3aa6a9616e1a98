import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastnn.kernels.series import autoregression_gains, smoothing_errors

from ..reference import series as reference
from ..strategies import rngs, sizes


@given(rngs, sizes(90), st.integers(1, 13), st.sampled_from([0, 0.2]))
def test_the_recurrences(rng, length, period, gap_share):
    rows = rng.normal(size=(3, length)).cumsum(axis=1)
    rows[rng.random(rows.shape) < gap_share] = np.nan
    level_rate, season_rate = rng.random(2)
    expected = [reference.smoothing_errors(row, level_rate, season_rate, period) for row in rows]
    np.testing.assert_allclose(smoothing_errors(rows, level_rate, season_rate, period), expected, atol=1e-9)
    expected = [reference.autoregression_gains(row, length // 3) for row in rows]
    np.testing.assert_allclose(autoregression_gains(rows, length // 3), expected, atol=1e-7)
