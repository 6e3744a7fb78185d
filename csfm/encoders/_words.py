"""Finding the words and letter n-grams of texts in any script, as hashes."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from csfm._base.arrays import Array, Indices

MAX_CHARACTERS = 10_000  # of a text; the rest is not read
SPACE, LETTER, SIGN, UNSPACED = range(4)
# Thai and Lao, Burmese, Khmer, kana, and Chinese characters: scripts with no spaces between words.
_UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF)),
    *((0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF)),
)
# Stored models hold the hashes, so these constants are part of their format.
HASH_BITS, _BASE = 20, np.uint64(0x9E3779B97F4A7C15)
SHORTEST_NGRAM, LONGEST_NGRAM = 3, 5


def count_words(text: str) -> float:
    """Count the runs between spaces that hold a letter, and a word for two unspaced letters."""
    head = text[:200]
    n_unspaced = 0 if head.isascii() else sum(_class_of(ord(c)) == UNSPACED for c in head)
    return max(sum(any(map(str.isalpha, run)) for run in head.split()), n_unspaced / 2)


@dataclass(frozen=True)
class Characters:
    """Some texts end to end, in lower case, with one space around each word."""

    rows: Array
    codes: Array
    classes: Array

    @classmethod
    def read(cls, texts: list[str]) -> Self:
        folded = [unicodedata.normalize("NFKC", t[:MAX_CHARACTERS]).casefold() for t in texts]
        padded = [f" {text[:MAX_CHARACTERS]} " for text in folded]
        codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), "<u4")
        rows = np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, padded)))
        table = np.bincount(codes, minlength=1)
        present = np.flatnonzero(table)
        table[present] = [_class_of(code) for code in present.tolist()]
        classes = table.astype(np.uint8)[codes]
        is_kept = np.ones(len(codes), dtype=bool)
        is_kept[1:] = (classes[1:] != SPACE) | (classes[:-1] != SPACE) | (rows[1:] != rows[:-1])
        codes = np.where(classes == SPACE, ord(" "), codes).astype(np.uint64)
        return cls(rows[is_kept], codes[is_kept], classes[is_kept])

    def words(self) -> tuple[Indices, Indices]:
        """Return the row and the hash of each word. A sign or an unspaced letter is a word."""
        is_start = np.ones(len(self.codes), dtype=bool)
        is_start[1:] = (self.classes[1:] != LETTER) | (self.classes[:-1] != LETTER)
        starts = np.flatnonzero(is_start)
        offsets = np.arange(len(self.codes)) - starts[is_start.cumsum() - 1]
        powers = np.cumprod(np.full(offsets.max() + 1, _BASE))
        hashes = np.add.reduceat(self.codes * powers[offsets], starts)
        is_word = self.classes[starts] != SPACE
        return self.rows[starts][is_word], _as_terms(hashes[is_word])

    def letter_ngrams(self) -> tuple[Indices, Indices]:
        """Return the row and the hash of each run of letters. An unspaced one counts as three."""
        rows, terms = [], []
        hashes, sizes = np.zeros_like(self.codes), np.zeros(len(self.codes), dtype=np.uint8)
        own_sizes = np.where(self.classes == UNSPACED, 3, 1).astype(np.uint8)
        for last in range(min(LONGEST_NGRAM, len(self.codes))):
            count = len(self.codes) - last
            hashes = (hashes[:count] + self.codes[last:]) * _BASE
            sizes = sizes[:count] + own_sizes[last:]
            is_kept = self.rows[:count] == self.rows[last:]
            is_kept &= (sizes >= SHORTEST_NGRAM) & (sizes <= LONGEST_NGRAM + 1)
            rows.append(self.rows[:count][is_kept])
            terms.append(_as_terms(hashes[is_kept]))
        return np.concatenate(rows), np.concatenate(terms)


def _as_terms(hashes: Array) -> Indices:
    return (hashes >> np.uint64(64 - HASH_BITS)).view(np.int64)


@cache
def _class_of(code: int) -> int:
    group = unicodedata.category(chr(code))[0]
    if group in "LMN":  # Marks are the vowels of Indic scripts.
        return UNSPACED if any(first <= code <= last for first, last in _UNSPACED) else LETTER
    return SIGN if group == "S" or chr(code) in "?!" else SPACE
