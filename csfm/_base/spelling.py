"""Which texts that people type mean the same thing, in files, in sheets and on the page."""

import re
import unicodedata
from collections.abc import Iterable

# Case matters here: "Na" and "none" are common categories.
MISSING = ("?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
NO_CLASS = "none"  # where a row may have several classes

_INVISIBLE = dict.fromkeys(map(ord, "\0\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\ufeff"))
_SHORT_WORDS = frozenset(("y", "n", "no", "ok", "ja", "si", "sí", "да"))
_REPEATED_LETTERS = re.compile(r"(?:([a-z])\1++)+")  # the genotype AaBb, or the rating Aaa


def plain(text: str) -> str:
    """Drop the differences that nobody means: padding, Unicode's forms, a full stop, +1.0 for 1."""
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_INVISIBLE)).split())
    if text.endswith(".") and text[-2:-1].isalpha():
        return text[:-1]
    whole = re.fullmatch(r"(?:\+|(-))?(0|[1-9]\d*)(?:[.,]0{1,2})?", text)
    return (whole[1] or "") + whole[2] if whole else text


def category_of(text: str) -> str:
    """Return the name under which fitted encoders store a category."""
    key = plain(text)
    # In a short code case is often the meaning, as in the genotypes AA, Aa and aa.
    return key.casefold() if len(key) > 2 else key


def class_key(text: str) -> str:
    """Return what all the spellings of one class share. Case counts in a code, not in a word."""
    if re.fullmatch(r"-?\d\.\d{6,}e[-+]\d\d|-?\d+\.0{4,}", text):  # as printf writes whole numbers
        text = repr(float(text))
    key = plain(text)
    folded = key.casefold()
    is_code = (len(key) <= 2 and folded not in _SHORT_WORDS) or _REPEATED_LETTERS.fullmatch(folded)
    return key if is_code else folded


def match_class(typed: str, classes: Iterable[str]) -> str:
    """Return the known class that a typed label spells, or else the label without padding."""
    label, known = " ".join(typed.split()), list(classes)
    if label in known:
        return label
    return next((name for name in known if class_key(name) == class_key(label)), label)


def split_classes(typed: str, separator: str) -> list[str]:
    """Return the labels that a text lists. The word "none" alone lists no class."""
    labels = [" ".join(part.split()) for part in typed.split(separator) if part.strip()]
    return [] if list(map(class_key, labels)) == [NO_CLASS] else labels
