"""The regular pandas index that a forecaster keeps, and dates that name columns, as plain values."""

import datetime
import re

import numpy as np
from narwhals.dependencies import get_pandas

from ..schema.records import Plain, State

_ZONE = re.compile(r"(?!dateutil)[A-Za-z][\w+:-]*(/[\w+-]+)*")
# These are stored in UTC. Longer steps follow the calendar, and keep their local time under any rules of the zone.
_CLOCK_STEPS = ("Hour", "Minute", "Second", "Milli", "Micro", "Nano")


def _plain(value: Plain) -> Plain:
    """An argument of a pandas offset."""
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.time):
        return value.strftime("%H:%M")
    return str(value) if isinstance(value, np.datetime64) else value


def index_parts(index: Plain) -> State | None:
    """None for an index that is only a list of labels."""
    pandas = get_pandas()
    if isinstance(index, pandas.RangeIndex):
        return {"kind": "range", "values": range(index.start, index.stop, index.step), "name": index.name}
    frequency = getattr(index, "freq", None)
    if frequency is None:
        return None
    if isinstance(index, pandas.PeriodIndex):
        return {"kind": "period", "values": index.asi8, "name": index.name, "frequency": index.freqstr}
    # A frequency's text would lose holidays and opening hours. The calendar follows from the other arguments.
    arguments = {k: _plain(v) for k, v in frequency.kwds.items() if k != "calendar" and (k != "offset" or v)}
    offset = [type(frequency).__name__, frequency.n, arguments | ({"normalize": True} if frequency.normalize else {})]
    zone = getattr(index, "tz", None)
    if zone is not None and not _ZONE.fullmatch(str(zone)):
        raise TypeError(f"the time zone {zone} has no name. Convert the series to one such as 'Europe/Oslo'.")
    naive = index
    if zone is not None:
        naive = index.tz_convert(None) if offset[0] in _CLOCK_STEPS else index.tz_localize(None)
    values = naive.to_numpy()
    return {"kind": "time", "values": values, "name": index.name, "frequency": offset, "zone": zone and str(zone)}


def index_from(kind: str, values: Plain, name: Plain, frequency: Plain = None, zone: str | None = None) -> Plain:
    import pandas

    if kind == "range":
        return pandas.RangeIndex.from_range(values, name=name)
    if kind == "period":
        return pandas.PeriodIndex.from_ordinals(values, freq=frequency, name=name)
    offset = getattr(pandas.tseries.offsets, frequency[0])
    index = pandas.Index(values)
    if not issubclass(offset, pandas.tseries.offsets.BaseOffset) or (zone and not _ZONE.fullmatch(zone)):
        raise ValueError("the dates have an unknown frequency or time zone")
    if zone:
        index = index.tz_localize("UTC").tz_convert(zone) if frequency[0] in _CLOCK_STEPS else index.tz_localize(zone)
    return type(index)(index, freq=offset(frequency[1], **frequency[2]), name=name)


def label_parts(label: Plain) -> list | None:
    """None for anything but a date, a period or an interval."""
    pandas = get_pandas()
    if pandas and isinstance(label, pandas.Interval):
        return ["Interval", label.left, label.right, label.closed]
    if pandas and isinstance(label, pandas.Period):
        return ["Period", label.ordinal, label.freqstr]
    return [type(label).__name__, label.isoformat()] if isinstance(label, datetime.date) else None


def label_from(kind: str, *parts: Plain) -> Plain:
    if kind in ("date", "datetime"):
        return getattr(datetime, kind).fromisoformat(*parts)
    import pandas

    if kind == "Period":
        return pandas.Period(ordinal=parts[0], freq=parts[1])
    return pandas.Interval(*parts) if kind == "Interval" else pandas.Timestamp(parts[0])
