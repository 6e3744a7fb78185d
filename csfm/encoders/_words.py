"""Finding the words and letter n-grams of texts in any script, as hashes."""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from csfm._base import Array, Indices

PIECE_LENGTH = 10_000  # A longer text is read in pieces, which bounds the memory that it takes.
SPACE, LETTER, SIGN, UNSPACED = range(4)
# Thai and Lao, Burmese, Khmer, kana, and Chinese characters: scripts with no spaces between words.
_UNSPACED = (
    *((0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF)),
    *((0x3400, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x323AF)),
)
# Stored models hold the hashes, so these constants are part of their format.
HASH_BITS, _BASE = 20, np.uint64(0x9E3779B97F4A7C15)
SHORTEST_NGRAM, LONGEST_NGRAM = 3, 5

# Each pattern stops at the next "<" or runs to the end, so broken markup takes linear time.
_SIGN_OF_MARKUP = re.compile(r"</[a-z][\w:-]*>|<(br|p|hr|li) ?/?>|<\w+ [\w-]+=[\"']", re.IGNORECASE)
_HIDDEN = re.compile(r"<!--.*?(-->|\Z)|<(script|style)\b[^<>]*>.*?(</\2>|\Z)", re.I | re.DOTALL)
_TAG = re.compile(r"<[/!?]?([a-z][\w:-]*+)(\s[^<>]*)?/?>", re.IGNORECASE)
_INLINE_TAGS = frozenset(("b", "i", "u", "em", "strong", "span", "font", "sub", "sup", "wbr"))
_ENTITY = re.compile(r"&#?\w{1,32};")


class Terms(NamedTuple):
    """Occurrences of words or of n-grams. A term may be listed several times for one row."""

    rows: Array
    hashes: Indices
    counts: Array


def strip_markup(text: str) -> str:
    """Return the words that a browser would show. Text that is not HTML stays as it is."""
    if "<" in text and _SIGN_OF_MARKUP.search(text):
        shown = _HIDDEN.sub(" ", text)
        shown = _TAG.sub(lambda tag: "" if tag[1].lower() in _INLINE_TAGS else " ", shown)
        text = " ".join(shown.split()) or text
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def cut_pieces(text: str, length: int) -> Iterator[str]:
    """Cut a text into pieces of at most this length, between words where it has spaces."""
    start = 0
    while (end := start + length) < len(text):
        end = max(text.rfind(space, end - min(200, length // 4), end) for space in " \n") + 1 or end
        yield text[start:end]
        start = end
    yield text[start:]


def find_terms(texts: list[str]) -> Iterator[tuple[Terms, Terms]]:
    """Yield the words and the letter n-grams of all the short texts, then of each long one."""
    short = Characters.read([text if len(text) <= PIECE_LENGTH else "" for text in texts])
    yield _once_each(*short.words()), _once_each(*short.letter_ngrams())
    for row, text in enumerate(texts):
        if len(text) > PIECE_LENGTH:
            words, ngrams = np.zeros((2, 2**HASH_BITS), np.float32)
            for piece in cut_pieces(text, PIECE_LENGTH):
                characters = Characters.read([piece])
                np.add.at(words, characters.words()[1], np.float32(1))
                np.add.at(ngrams, characters.letter_ngrams()[1], np.float32(1))
            yield _from_totals(row, words), _from_totals(row, ngrams)


def _once_each(rows: Array, hashes: Indices) -> Terms:
    return Terms(rows, hashes, np.ones(len(rows), np.float32))


def _from_totals(row: int, totals: Array) -> Terms:
    hashes = np.flatnonzero(totals > 0)
    return Terms(np.full(len(hashes), row, np.int32), hashes, totals[hashes])


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def count_words(text: str) -> float:
    """Count the runs between spaces that hold a letter, and a word for two unspaced letters."""
    head = strip_markup(text)[:200]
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
        padded = [f" {fold(text)} " for text in texts]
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
        letter_sizes = np.where(self.classes == UNSPACED, 3, 1).astype(np.uint8)
        for last in range(min(LONGEST_NGRAM, len(self.codes))):
            count = len(self.codes) - last
            hashes = (hashes[:count] + self.codes[last:]) * _BASE
            sizes = sizes[:count] + letter_sizes[last:]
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
