"""Keeping text from running as a formula when a spreadsheet opens a CSV file."""

import re

from csfm.io._numerals import OTHER_MARK, is_number

# Spreadsheets skip padding, and those for East Asia also take the full-width signs.
_FORMULA = re.compile(r"\s*[-+=@\uff0d\uff0b\uff1d\uff20]\s*\S")


def escaped(text: str) -> str:
    """Put an apostrophe before a formula. Signed numbers and lone signs are none."""
    return "'" + text if _is_formula(text) else text


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not any(is_number(text.strip(), m) for m in OTHER_MARK)
