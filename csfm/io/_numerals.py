"""Numbers as people write them, and telling a decimal mark from a thousands mark."""

import math
import re
from collections.abc import Iterable

CURRENCIES = "$€£¥"
OTHER_MARK = {".": ",", ",": "."}
_MINUS = "\N{MINUS SIGN}"
_SPACERS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
# As East Asian keyboards type them. NFKC would also turn the square in 5² into a digit.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0xFFE1: 0xA3, 0xFFE5: 0xA5}


def _grammar(decimal: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{OTHER_MARK[decimal]}{_SPACERS}]\d{{3}})+"
    return re.compile(
        rf"(?P<sign>[-+{_MINUS}]?)(?:[{CURRENCIES}]\s?)?(?=[{decimal}]?\d)(?P<whole>{whole})"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?\s?(?P<unit>[%{CURRENCIES}]?)"
    )


_GRAMMARS = {decimal: _grammar(decimal) for decimal in OTHER_MARK}


def _narrow(text: str) -> str:
    return text if text.isascii() else text.translate(_NARROW)


def is_number(text: str, decimal: str) -> bool:
    return bool(_GRAMMARS[decimal].fullmatch(_narrow(text)))


def parse_number(text: str, decimal: str) -> float:
    """Return the number, or NaN if the text is not one."""
    parts = _GRAMMARS[decimal].fullmatch(_narrow(text))
    if parts is None:
        return math.nan
    digits = re.sub(r"\D", "", parts["whole"])
    size = float(f"0{digits}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
    return (
        size * (-1 if parts["sign"] in ("-", _MINUS) else 1) / (100 if parts["unit"] == "%" else 1)
    )


def resembles_number(text: str) -> bool:
    """Also true of (12), 12- and <12, which are not read but are surely not categories."""
    bare = text.lstrip("(<>~ ").rstrip(")- ")
    return any(is_number(bare, mark) for mark in OTHER_MARK)


def has_fraction(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d*[.,]0*[1-9]\d*(e[-+]\d+)?", text))


def find_decimal(texts: Iterable[str], enough: int) -> tuple[str | None, str | None]:
    """Return the decimal mark that most numbers call for, and a number that either would suit.

    The count ends when one mark has ``enough`` votes.
    """
    votes, ambiguous = dict.fromkeys(OTHER_MARK, 0), None
    for text in map(_narrow, texts):
        marks = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(text)]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] == enough:
                break
        elif marks and ("," in text or (ambiguous is None and "." in text)):
            ambiguous = text
    return (max(votes, key=votes.__getitem__) if any(votes.values()) else None), ambiguous
