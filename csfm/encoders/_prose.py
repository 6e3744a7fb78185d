"""Encoding prose with no pretrained model: by its words and letters, and by its topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base import Array, Floats, Indices, Mask, Matrix, Stored, row_slices
from csfm._native import pairwise
from csfm._native.encode import Counts
from csfm._native.runtime import Context
from csfm.encoders._encoding import (
    EncodedSizes,
    Encoding,
    Size,
    cut_blocks,
    min_sharing_rows,
    unit_rows,
)
from csfm.encoders._values import as_texts
from csfm.encoders._words import (
    HASH_BITS,
    PIECE_LENGTH,
    Characters,
    Terms,
    find_terms,
    fold,
    strip_markup,
)

MAX_WORDS, MAX_NGRAMS, N_TOPICS = 6000, 14_000, 128
N_POWER_STEPS = 3
WORDS_LENGTH = 0.6  # of a row's words, beside 1 for its n-grams; chosen on six sets of texts
# The terms and topics are learned from a sample of the texts.
MAX_LEARNED_CHARACTERS, BYTES_A_LEARNED_CHARACTER = 2_000_000, 25
BYTES_A_CHARACTER, BLOCK_BYTES = 150, 4_000_000
# Of a text's words or n-grams, a known share up to this may be mere collisions of hashes.
CHANCE_SHARE = 0.08
TERMS, TOPICS = range(2)
FORMAT_2_LENGTH = 10_000


@dataclass(frozen=True)
class Vocabulary(Stored):
    """Weighs the root of a term's count by its rarity, in rows of one length."""

    terms: Indices  # hashes
    weights: Floats
    length: float

    _caches = ("_columns",)

    @classmethod
    def fit(cls, n_rows_with: Array, n_rows: int, max_terms: int, length: float) -> Self:
        shared = np.flatnonzero(n_rows_with >= min_sharing_rows(n_rows))
        terms = np.sort(shared[np.argsort(-n_rows_with[shared], kind="stable")[:max_terms]])
        return cls(terms, (1 + np.log((1 + n_rows) / (1 + n_rows_with[terms]))) ** 2, length)

    def look_up(self, terms: Terms) -> tuple[Array, Array, Array]:
        """Return the counts, the rows and the columns of the terms that are known."""
        columns = self._columns[terms.hashes]
        known = np.flatnonzero(columns >= 0)
        return terms.counts[known], terms.rows[known], columns[known]

    def encode(self, found: Sequence[tuple[Array, Array, Array]], n_rows: int) -> Matrix:
        counts, rows, columns = map(np.concatenate, zip(*found, strict=True))
        width = len(self.terms)
        matrix = sp.csr_array((counts, (rows, columns)), shape=(n_rows, max(width, 1)))
        encoded = Counts(np.arange(width), self.weights, 0.5).encode(matrix)
        encoded.data *= self.length
        return encoded

    def has(self, terms: Indices) -> Mask:
        return np.asarray(self._columns[terms] >= 0)

    def known_share(self, terms: Indices) -> float:
        return float(self.has(terms).mean()) if len(terms) else 1.0

    @cached_property
    def _columns(self) -> Array:
        columns = np.full(2**HASH_BITS, -1, np.int16)
        columns[self.terms] = np.arange(len(self.terms))
        return columns


@dataclass(frozen=True)
class ProseEncoder(Stored):
    words: Vocabulary
    ngrams: Vocabulary
    topics: Array  # a column for each principal axis of the terms, in half precision since format 3
    centre: Array  # of the sample, along those
    known_share: float  # of the sample's letter n-grams
    reads_whole: bool = True  # Models of format 2 read only a text's start, markup and all.

    encodings = (Encoding("words and letters", "terms"), Encoding("topics", "topics"))
    summary = TOPICS
    _caches = ("_axes",)
    read = staticmethod(as_texts)

    @property
    def summary_width(self) -> int:
        return len(self.centre)

    @classmethod
    def fit(cls, context: Context, texts: list[str], nbytes: int) -> Self:
        """Learn from the first texts, as many as ``nbytes`` allow."""
        budget = min(MAX_LEARNED_CHARACTERS, nbytes // BYTES_A_LEARNED_CHARACTER)
        n_learned = max(2, int(np.searchsorted(np.cumsum(_lengths(texts) + 20), budget)))
        texts = list(map(strip_markup, texts[:n_learned]))
        blocks = [texts[block] for block in cut_blocks(cls.row_bytes(texts), BLOCK_BYTES)]
        words, ngrams = _learn_vocabularies(blocks)
        terms = sp.vstack([_encode_terms(words, ngrams, block) for block in blocks], "csr")
        known_share = ngrams.known_share(_first_ngrams(blocks[0]))
        return cls(words, ngrams, *_learn_topics(context, terms), known_share)

    @classmethod
    def footprint(cls, texts: list[str]) -> EncodedSizes:
        lengths = _lengths(texts)
        width = min(MAX_WORDS + MAX_NGRAMS, 2 * int(lengths.sum()) + 2)
        sizes = Size("terms", width, 3.3 * float(lengths.mean())), Size("topics", N_TOPICS)
        n_tables = 6 if lengths.max() > PIECE_LENGTH else 3  # that have an entry for each hash
        fixed_bytes = 6 * N_TOPICS * width + 4 * n_tables * 2**HASH_BITS
        return EncodedSizes(sizes, cls.row_bytes(texts), fixed_bytes)

    @staticmethod
    def row_bytes(texts: list[str]) -> Indices:
        return BYTES_A_CHARACTER * _lengths(texts) + 12 * N_TOPICS

    def encode(self, context: Context, texts: list[str], index: int) -> Matrix:
        terms = _encode_terms(self.words, self.ngrams, list(map(self._visible, texts)))
        if index == TERMS:
            return terms
        points = pairwise.multiply(context, terms, self._axes) - self.centre
        # A text with no known term says nothing, and lies at the centre.
        return unit_rows(points * (np.diff(terms.indptr) > 0)[:, None])

    def has_moved(self, texts: list[str]) -> bool:
        """Whether half of the usual n-grams are unknown or, in a few short texts, nearly all."""
        terms = _first_ngrams(list(map(self._visible, texts)))
        share = self.ngrams.known_share(terms)
        if len(terms) > 1000:
            return share < self.known_share / 2
        return len(terms) > 20 and share <= CHANCE_SHARE and self.known_share > 0.5

    def find_blank_rows(self, texts: list[str]) -> Indices:
        """Return the texts of which nothing is known. Their first words mostly settle that."""
        rows = []
        for block in row_slices(len(texts), 1024):
            shown = list(map(self._visible, texts[block]))
            for row in np.flatnonzero(~self._are_known([text[:24] for text in shown])):
                if not (shown[row] and self._are_known([shown[row][:PIECE_LENGTH]])[0]):
                    rows.append(block.start + row)
        return np.array(rows, np.int64)

    def _are_known(self, texts: list[str]) -> Mask:
        characters, is_known = Characters.read(texts), np.zeros(len(texts), bool)
        for vocabulary, (rows, hashes) in (
            (self.words, characters.words()),
            (self.ngrams, characters.letter_ngrams()),
        ):
            n_known = np.bincount(rows, vocabulary.has(hashes), len(texts))
            is_known |= n_known > CHANCE_SHARE * np.bincount(rows, minlength=len(texts))
        return is_known

    @cached_property
    def _axes(self) -> Array:
        return np.asarray(self.topics, np.float32)

    def _visible(self, text: str) -> str:
        if self.reads_whole:
            return strip_markup(text)
        return fold(text[:FORMAT_2_LENGTH])[:FORMAT_2_LENGTH]


def _first_ngrams(texts: list[str]) -> Indices:
    return Characters.read([text[:200] for text in texts]).letter_ngrams()[1]


def _lengths(texts: list[str]) -> Indices:
    """Return how many characters of each text are held at once."""
    return np.minimum(np.fromiter(map(len, texts), np.int64, len(texts)), PIECE_LENGTH) + 2


def _learn_vocabularies(blocks: list[list[str]]) -> tuple[Vocabulary, Vocabulary]:
    n_rows_with = np.zeros((2, 2**HASH_BITS), np.int32)
    for found in chain.from_iterable(map(find_terms, blocks)):
        for totals, terms in zip(n_rows_with, found, strict=True):
            pairs = np.sort((terms.rows.astype(np.int64) << HASH_BITS) + terms.hashes)
            distinct = pairs[np.diff(pairs, prepend=-1) > 0]
            np.add.at(totals, distinct % 2**HASH_BITS, np.int32(1))
    n_rows = sum(map(len, blocks))
    words = Vocabulary.fit(n_rows_with[0], n_rows, MAX_WORDS, WORDS_LENGTH)
    return words, Vocabulary.fit(n_rows_with[1], n_rows, MAX_NGRAMS, 1.0)


def _encode_terms(words: Vocabulary, ngrams: Vocabulary, texts: list[str]) -> Any:
    found = [(words.look_up(w), ngrams.look_up(n)) for w, n in find_terms(texts)]
    of_words, of_ngrams = zip(*found, strict=True)
    halves = words.encode(of_words, len(texts)), ngrams.encode(of_ngrams, len(texts))
    return sp.hstack(halves, "csr")


def _learn_topics(context: Context, terms: Matrix) -> tuple[Array, Array]:
    """Return the leading principal axes, and the centre along them, by subspace iteration.

    Each axis is as long as the rows' spread along it. Two texts are then alike as far as they
    resemble the same other texts, even if they share no word.
    """
    transposed = terms.T.tocsr()

    def multiply(matrix: Matrix, factor: Array) -> Array:
        return pairwise.multiply(context, matrix, np.ascontiguousarray(factor, np.float32))

    # With an axis for each text, the texts could be worked out from the axes.
    n_texts, n_terms = terms.shape
    shape = n_texts, min(N_TOPICS, n_terms, -(-n_texts // min_sharing_rows(n_texts)))
    scores = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(N_POWER_STEPS):
        scores = multiply(terms, multiply(transposed, scores - scores.mean(axis=0)))
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0]
    axes = multiply(transposed, scores - scores.mean(axis=0)).astype(np.float16)
    return axes, multiply(terms, axes).mean(axis=0)
