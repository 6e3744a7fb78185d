"""Reading dates and durations in the ways that people and their tools write them."""

import datetime
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from csfm._base import Array, Floats

# A format is the order of day, month and year, for the dates that leave it open. The first reads
# only those that do not.
ISO_8601, DAY_FIRST, MONTH_FIRST, YEAR_FIRST = FORMATS = ("ISO8601", "dmy", "mdy", "ymd")
FIRST_SHORT_YEAR = 1950  # Two digits mean one of the hundred years from this one.
SECONDS_A_DAY = 86_400

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|[a-z]+tag|mittwoch"
    r"|st|nd|rd|th|er|of|de|at|um|à|uhr|[年月日년월일]"
)
_TIME = (
    r"(?P<half>午[前後]|[上下]午|오[전후])?\s*(?P<h>\d\d?):(?P<m>[0-5]\d)"
    r"(:(?P<s>[0-6]\d(\.\d+)?)(,\d+)?)?\s*((?P<ap>[ap])\.?\s?m\b\.?)?"
)
_ZONE = r"\s*((z|utc|[a-z]{1,4}t)\b)?\s*((?P<zh>[+-]\d\d?)(:?(?P<zm>\d\d))?)?(\s*\(.*\))?"
_CLOCK = re.compile(rf"(?:(?<=\d)[t:]|(?<=日)|\s){_TIME}{_ZONE}")
_TIME_OF_DAY = re.compile(_TIME)
_SPAN = re.compile(r"(-?\d{1,5} days?,? \+?)?\d{1,6}:[0-5]\d:[0-5]\d(\.\d{1,9})?", re.ASCII)
_ISO_SPAN = re.compile(r"P(?=.*\d[HMS]$)(\d+D)?T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?")
_QUARTER = re.compile(r"(\d{4})[ -]?q([1-4])|q([1-4])[ /-]?(\d{4})")
_MAX_LENGTH = 100


def is_date(text: str) -> bool:
    """Whether any format reads it."""
    day = _split_clock(text)[0]
    return any(not np.isnan(_read_day(day, date_format)) for date_format in FORMATS[1:])


def is_duration(text: str) -> bool:
    """A time of day counts too, as the time since midnight."""
    return any(form.fullmatch(text) for form in (_SPAN, _ISO_SPAN)) or _is_time_of_day(text)


def find_date_formats(texts: Collection[str]) -> list[str]:
    """Return the formats that read all the dates among these texts, each to different days."""
    cells = np.array(list(texts), dtype=object)
    is_iso = ~np.isnan(_read_iso(cells))
    days = list({_split_clock(text)[0] for text in cells[~is_iso]})
    readings = np.array([[_read_day(day, date_format) for day in days] for date_format in FORMATS])
    readings = readings[:, ~np.isnan(readings).all(axis=0)]
    if not readings.size:
        return [ISO_8601] if is_iso.any() else []
    found = {f: row for f, row in zip(FORMATS, readings, strict=True) if not np.isnan(row).any()}
    if DAY_FIRST in found and all(day.count(".") > 1 for day in days):
        found.pop(MONTH_FIRST, None)  # Nobody writes the month first with full stops.
    if YEAR_FIRST in found and len(found) > 1:
        # 25/09/22 mostly has its year last. Days that were taken for years would span decades.
        spans = {date_format: np.ptp(row) for date_format, row in found.items()}
        if 3 * spans.pop(YEAR_FIRST) < min(spans.values()):
            return [YEAR_FIRST]
        del found[YEAR_FIRST]
    return list({row.tobytes(): f for f, row in reversed(found.items())}.values())[::-1]


def read_dates(texts: Sequence[str], date_format: str, with_clock: bool = True) -> Floats:
    """Return the seconds since 1970, and NaN for what is no date in this format."""
    seconds = _read_iso(texts)
    for row in np.flatnonzero(np.isnan(seconds)).tolist():
        day, time = _split_clock(texts[row])
        seconds[row] = _read_day(day, date_format) + time * with_clock
    return seconds


def read_durations(texts: Sequence[str]) -> Floats:
    """Return seconds, and NaN for what is no duration."""
    import pandas as pd

    def spell_out(text: str) -> str:
        if clock := _TIME_OF_DAY.fullmatch(text.lower()):
            return f"{_read_clock(clock):f}s"
        # A bare number is seconds, as a file's reader gives them; pandas would take nanoseconds.
        return f"{text}s" if re.fullmatch(r"-?[\d.]+", text) else text

    spans = pd.to_timedelta(list(map(spell_out, texts)), errors="coerce")
    return as_seconds(np.asarray(spans, dtype="m8[us]"))


def as_seconds(times: Array) -> Floats:
    return np.where(np.isnat(times), np.nan, times.astype(np.int64) / 1e6)


def _is_time_of_day(text: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(text.lower()))


def _read_iso(texts: Sequence[str] | Array) -> Floats:
    import pandas as pd

    cells = [text if text[:4].isdecimal() else "" for text in texts]  # pandas would read "today".
    times = pd.to_datetime(cells, format=ISO_8601, errors="coerce", utc=True)
    return as_seconds(np.asarray(times, dtype="M8[us]"))


def _split_clock(text: str) -> tuple[str, float]:
    """Return the text without its time of day, and that time in seconds from midnight in UTC."""
    text = text.lower() if len(text) <= _MAX_LENGTH else ""
    if not (clock := _CLOCK.search(text)):
        return text, 0
    hours, minutes = clock["zh"] or "0", int(clock["zm"] or 0)
    offset = 3600 * int(hours) + 60 * (-minutes if hours[0] == "-" else minutes)
    return f"{text[: clock.start()]} {text[clock.end() :]}", _read_clock(clock) - offset


def _read_clock(clock: re.Match[str]) -> float:
    hour = int(clock["h"])
    if half := clock["ap"] or clock["half"]:
        hour = hour % 12 + 12 * (half in ("p", "午後", "下午", "오후"))
    return 3600 * hour + 60 * int(clock["m"]) + float(clock["s"] or 0)


@lru_cache(maxsize=2**14)  # Many times share a day.
def _read_day(text: str, date_format: str) -> float:
    try:
        year, month, day = _order_fields(text.strip(), date_format)
        if len(year) == 2:
            year = str(FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100)
        if len(year) != 4 or max(len(month), len(day)) > 2:
            return np.nan
        date = datetime.date(int(year), int(month), int(day))
    except ValueError:
        return np.nan
    return SECONDS_A_DAY * (date - datetime.date(1970, 1, 1)).days


def _order_fields(text: str, date_format: str) -> Sequence[str]:
    """Return the digits of the year, the month and the day, or raise ValueError."""
    if quarter := _QUARTER.fullmatch(text):
        return quarter[1] or quarter[4], str(3 * int(quarter[2] or quarter[3]) - 2), "1"
    numbers = re.findall(r"\d+", text)
    words = [word for word in re.findall(r"[^\W\d]+", text) if not _FILLER.fullmatch(word)]
    if len(words) > 1 or not set(words) <= _MONTHS.keys() or re.search(r"[^\w\s,./'-]", text):
        raise ValueError(text)
    months = [str(_MONTHS[word]) for word in words]
    if len(numbers + months) == 2 and (months or re.search(r"\d[-/年]\d", text)):  # a whole month
        year, month = sorted(numbers + months, key=len, reverse=True)
        return year if re.fullmatch(r"(19|20)\d\d", year) else "", month, "1"
    first, *middle, last = numbers
    (month,) = middle + months
    if len(first) == 4 or (date_format == YEAR_FIRST and len(last) < 4):
        return first, month, last
    if date_format == MONTH_FIRST and not months:
        return last, first, month
    is_clear = date_format in (DAY_FIRST, MONTH_FIRST) or (months and len(last) == 4)
    return last if is_clear else "", month, first
