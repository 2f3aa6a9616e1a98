"""The index of a pandas series: putting it in order, finding its frequency and seasons, and continuing it."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
from narwhals.dependencies import get_pandas

if TYPE_CHECKING:
    from pandas import DateOffset, Index, Timestamp

_CYCLE_DAYS = (1, 7, 365.25)
_MAX_PERIODS_PER_VALUE = 4
# Other whole numbers out of step are more likely the row labels that filtering or sorting left.
_YEARS = (1700, 2200)


def _are_untidy_years(index: "Index") -> bool:
    steps = np.unique(np.diff(index.to_numpy(np.float64)))
    is_tidy = len(steps) == 0 or (len(steps) == 1 and steps[0] > 0)
    return not is_tidy and index.dtype.kind != "f" and _YEARS[0] <= index.min() and index.max() <= _YEARS[1]


def as_dates(index: "Index", owner: str) -> "Index":
    """An index of dates, periods or untidy years, without repeats, or None if this one holds plain numbers."""
    pandas = get_pandas()
    if index.dtype.kind in "iuf":
        if not _are_untidy_years(index):
            return None
    elif not isinstance(index, pandas.DatetimeIndex | pandas.PeriodIndex | pandas.TimedeltaIndex):
        try:
            index = pandas.to_datetime(index, format="ISO8601")
        except (ValueError, TypeError):
            raise ValueError(
                f"The index of {owner} holds neither numbers nor ISO dates: it starts with {index[0]!r}. "
                "Convert it with pandas.to_datetime, or pass the values alone."
            ) from None
    if index.hasnans:
        raise ValueError(f"The index of {owner} has a missing date in row {index.isna().argmax()}.")
    if index.has_duplicates:
        raise ValueError(
            f"The date {index[index.duplicated()][0]} is repeated in {owner}. Keep one row for each date, or combine "
            "them, as with groupby(level=0).sum()."
        )
    return index


def _step_days(start: "Timestamp", frequency: "DateOffset") -> float:
    """The mean length of a step. Twenty business days are four whole weeks."""
    if isinstance(start, get_pandas().Period):
        return ((start + 20).start_time - start.start_time).total_seconds() / 20 / 86400
    return ((start + 20 * frequency) - start).total_seconds() / 20 / 86400


def _range(index: "Index", start: "Timestamp", **limits: object) -> "Index":
    pandas = get_pandas()
    if isinstance(index, pandas.PeriodIndex):
        return pandas.period_range(start, name=index.name, **limits)
    make = pandas.date_range if isinstance(index, pandas.DatetimeIndex) else pandas.timedelta_range
    return make(start, name=index.name, unit=index.unit, **limits)


def _possible_frequencies(dates: "Index") -> list:
    pandas = get_pandas()
    whole = dates.freq or type(dates)(dates, freq="infer").freq
    if whole is not None:
        return [whole]
    starts = range(0, len(dates) - 2, len(dates) // 40 + 1)
    names = [*filter(None, (type(dates)(dates[start : start + 3], freq="infer").freq for start in starts))]
    shortest = (dates[1:] - dates[:-1]).min()
    months = []
    if isinstance(dates, pandas.DatetimeIndex):
        names += ["D", "B", "MS", "ME"]
        months = [pandas.DateOffset(months=max(1, round(shortest.days / 30.4)))]
    return [*map(pandas.tseries.frequencies.to_offset, dict.fromkeys([*names, shortest])), *months]


def complete_dates(dates: "Index") -> "Index":
    """The sparsest regular range that has all of these sorted dates."""
    if dates.dtype.kind in "iu":
        return get_pandas().RangeIndex(dates[0], dates[-1] + 1, np.gcd.reduce(np.diff(dates)), name=dates.name)
    ranges = []
    most = _MAX_PERIODS_PER_VALUE * len(dates)
    for frequency in _possible_frequencies(dates):
        ends = dates[[0, -1]].to_timestamp() if isinstance(dates, get_pandas().PeriodIndex) else dates[[0, -1]]
        if (ends[1] - ends[0]).total_seconds() / 86400 <= most * _step_days(dates[0], frequency):
            regular = _range(dates, dates[0], end=dates[-1], freq=frequency)
            ranges += [regular] if dates.isin(regular).all() else []
    if not ranges:
        raise ValueError(
            f"The dates of y, from {dates[0]} to {dates[-1]}, follow no regular frequency, or most are missing. "
            'Resample the series, as with y.resample("D").mean().'
        )
    return min(ranges, key=len)


def regular_numbers(index: "Index") -> "Index":
    """Whole numbers in equal steps, such as years, as a range. Others are only labels, and give way to positions."""
    pandas = get_pandas()
    steps = np.unique(np.diff(index.to_numpy(np.float64)))
    if index.dtype.kind != "f" and len(steps) == 1 and steps[0] > 0:
        return pandas.RangeIndex(int(index[0]), int(index[-1]) + 1, int(steps[0]), name=index.name)
    return pandas.RangeIndex(len(index))


def following(index: "Index", count: int) -> "Index":
    """The next `count` labels of a regular index."""
    if isinstance(index, get_pandas().RangeIndex):
        return type(index)(index[-1] + index.step, index[-1] + index.step * count + 1, index.step, name=index.name)
    return _range(index, index[-1], periods=count + 1, freq=index.freq)[1:]


def calendar_seasons(index: "Index") -> tuple[int, ...] | None:
    """The steps in the two shortest of a day, a week and a year. None if the index has no dates."""
    if index is None or isinstance(index, get_pandas().RangeIndex):
        return None
    step = _step_days(index[0], index.freq)
    lengths = (days / step for days in _CYCLE_DAYS)
    whole = (round(n) for n in lengths if n > 1.5 and (n > 11 or abs(n - round(n)) < 0.1))
    return tuple(itertools.islice(whole, 2))
