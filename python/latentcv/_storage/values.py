"""The types of label, name and parameter that a file can hold, and how each is rebuilt."""

import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .._data.axes import Axis


def _zone(moment: dt.datetime) -> str | None:
    """The name of the time zone. The UTC offset is already in the ISO text."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _datetime(text: str, zone: str | None) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _timestamp(utc: np.datetime64, local: dt.datetime) -> pd.Timestamp:
    stamp = pd.Timestamp(utc)
    return stamp.tz_localize("UTC").tz_convert(local.tzinfo) if local.tzinfo else stamp


# pandas 3 refuses the letters that pandas 2.1 wrote, and every version reads the new ones.
_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def _period(ordinal: int, frequency: str) -> pd.Period:
    frequency = re.sub(r"^(\d*)([AHTSLUN])\b", lambda old: old[1] + _FREQUENCIES[old[2]], frequency)
    return pd.Period(ordinal=ordinal, freq=frequency)


# By saved name: the type, a function that splits a value into parts, and one that rebuilds it.
VALUES: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(x)], float),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "tuple": (tuple, list, lambda *items: items),
    "frozenset": (frozenset, list, lambda *items: frozenset(items)),
    "range": (range, lambda x: [x.start, x.stop, x.step], range),
    "Axis": (Axis, list, Axis),
    "Decimal": (Decimal, lambda x: [str(x)], Decimal),
    "Fraction": (Fraction, lambda x: [x.numerator, x.denominator], lambda a, b: Fraction(a, b)),
    "UUID": (UUID, lambda x: [x.hex], UUID),
    "date": (dt.date, lambda x: [x.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, lambda x: [x.isoformat()], dt.time.fromisoformat),
    "datetime": (dt.datetime, lambda x: [x.isoformat(), _zone(x)], _datetime),
    "timedelta": (dt.timedelta, lambda x: [x.days, x.seconds, x.microseconds], dt.timedelta),
    "Timestamp": (pd.Timestamp, lambda x: [x.to_datetime64(), x.to_pydatetime(False)], _timestamp),
    "Timedelta": (pd.Timedelta, lambda x: [x.to_timedelta64()], pd.Timedelta),
    "Period": (pd.Period, lambda x: [x.ordinal, x.freqstr], _period),
    "Interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "NA": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
}
VALUE_NAMES = {entry[0]: name for name, entry in VALUES.items()}
