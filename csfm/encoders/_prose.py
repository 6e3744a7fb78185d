"""Encoding prose with no pretrained model: by its words and letters, and by its topics."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from csfm._base.arrays import Array, Floats, Indices, Matrix
from csfm._base.state import Stored
from csfm._native import pairwise
from csfm._native.encode import Counts
from csfm._native.runtime import Context
from csfm.encoders._encoding import EncodedSizes, Encoding, Size, cut_blocks, unit_rows
from csfm.encoders._words import HASH_BITS, MAX_CHARACTERS, Characters

MAX_WORDS, MAX_NGRAMS, N_TOPICS = 6000, 14_000, 128
N_POWER_STEPS = 3
# The terms and topics are learned from a sample of the texts.
MAX_LEARNED_CHARACTERS, BYTES_A_LEARNED_CHARACTER = 2_000_000, 25
BYTES_A_CHARACTER, BLOCK_BYTES = 150, 4_000_000
TERMS, TOPICS = range(2)


@dataclass(frozen=True)
class Vocabulary(Stored):
    """Weighs the root of a term's count by its rarity, in rows of unit length."""

    terms: Indices  # hashes
    weights: Floats

    _caches = ("_columns",)

    @classmethod
    def fit(cls, n_rows_with: Array, n_rows: int, most: int) -> Self:
        repeated = np.flatnonzero(n_rows_with > 1)
        terms = np.sort(repeated[np.argsort(-n_rows_with[repeated], kind="stable")[:most]])
        return cls(terms, (1 + np.log((1 + n_rows) / (1 + n_rows_with[terms]))) ** 1.5)

    def encode(self, rows: Array, terms: Indices, n_rows: int) -> Matrix:
        columns, width = self._columns[terms], len(self.terms)
        is_known = columns >= 0
        entries = np.ones(is_known.sum(), np.float32), (rows[is_known], columns[is_known])
        counts = sp.csr_array(entries, shape=(n_rows, max(width, 1)))
        return Counts(np.arange(width), self.weights, 0.5).encode(counts)

    def known_share(self, terms: Indices) -> float:
        return float(np.mean(self._columns[terms] >= 0)) if len(terms) else 1.0

    @cached_property
    def _columns(self) -> Array:
        columns = np.full(2**HASH_BITS, -1, np.int16)
        columns[self.terms] = np.arange(len(self.terms))
        return columns


@dataclass(frozen=True)
class ProseEncoder(Stored):
    words: Vocabulary
    ngrams: Vocabulary
    topics: Array  # a column for each principal axis of the terms
    centre: Array  # of the sample, along those
    known_share: float  # of the sample's letter n-grams

    encodings = (Encoding("words and letters", "terms"), Encoding("topics", "topics"))
    summary = TOPICS

    @property
    def summary_width(self) -> int:
        return len(self.centre)

    @classmethod
    def fit(cls, context: Context, texts: list[str], nbytes: int) -> Self:
        """Learn from the first texts, as many as ``nbytes`` allow."""
        most = min(MAX_LEARNED_CHARACTERS, nbytes // BYTES_A_LEARNED_CHARACTER)
        texts = texts[: max(2, int(np.searchsorted(np.cumsum(_lengths(texts) + 20), most)))]
        blocks = [texts[block] for block in cut_blocks(cls.row_bytes(texts), BLOCK_BYTES)]
        words, ngrams = _learn_vocabularies(blocks)
        terms = sp.vstack([_encode_terms(words, ngrams, block) for block in blocks], "csr")
        known_share = ngrams.known_share(Characters.read(blocks[0]).letter_ngrams()[1])
        return cls(words, ngrams, *_learn_topics(context, terms), known_share)

    @classmethod
    def footprint(cls, texts: list[str]) -> EncodedSizes:
        lengths = _lengths(texts)
        width = min(MAX_WORDS + MAX_NGRAMS, 2 * int(lengths.sum()) + 2)
        sizes = Size("terms", width, 3.3 * float(lengths.mean())), Size("topics", N_TOPICS)
        return EncodedSizes(sizes, cls.row_bytes(texts), 4 * (N_TOPICS * width + 3 * 2**HASH_BITS))

    @staticmethod
    def row_bytes(texts: list[str]) -> Indices:
        return BYTES_A_CHARACTER * _lengths(texts) + 12 * N_TOPICS

    def encode(self, context: Context, texts: list[str], index: int) -> Matrix:
        terms = _encode_terms(self.words, self.ngrams, texts)
        if index == TERMS:
            return terms
        points = pairwise.multiply(context, terms, self.topics) - self.centre
        # A text with no known term says nothing, and lies at the centre.
        return unit_rows(points * (np.diff(terms.indptr) > 0)[:, None])

    def has_moved(self, texts: list[str]) -> bool:
        terms = Characters.read([text[:200] for text in texts]).letter_ngrams()[1]
        return len(terms) > 1000 and self.ngrams.known_share(terms) < self.known_share / 2


def _lengths(texts: list[str]) -> Indices:
    return np.minimum(np.fromiter(map(len, texts), np.int64, len(texts)), MAX_CHARACTERS) + 2


def _learn_vocabularies(blocks: list[list[str]]) -> tuple[Vocabulary, Vocabulary]:
    n_rows_with = np.zeros((2, 2**HASH_BITS), np.int32)
    for block in blocks:
        characters = Characters.read(block)
        found = characters.words(), characters.letter_ngrams()
        for totals, (rows, terms) in zip(n_rows_with, found, strict=True):
            pairs = np.sort((rows.astype(np.int64) << HASH_BITS) + terms)
            distinct = pairs[np.diff(pairs, prepend=-1) > 0]
            np.add.at(totals, distinct % 2**HASH_BITS, np.int32(1))
    n_rows = sum(map(len, blocks))
    words = Vocabulary.fit(n_rows_with[0], n_rows, MAX_WORDS)
    return words, Vocabulary.fit(n_rows_with[1], n_rows, MAX_NGRAMS)


def _encode_terms(words: Vocabulary, ngrams: Vocabulary, texts: list[str]) -> Any:
    characters = Characters.read(texts)
    halves = (
        words.encode(*characters.words(), len(texts)),
        ngrams.encode(*characters.letter_ngrams(), len(texts)),
    )
    return sp.hstack(halves, "csr")


def _learn_topics(context: Context, terms: Matrix) -> tuple[Array, Array]:
    """Return the leading principal axes, and the centre along them, by subspace iteration.

    Each axis is as long as the rows' spread along it. Two texts are then alike as far as they
    resemble the same other texts, even if they share no word.
    """
    transposed = terms.T.tocsr()

    def multiply(matrix: Matrix, factor: Array) -> Array:
        return pairwise.multiply(context, matrix, np.ascontiguousarray(factor, np.float32))

    shape = terms.shape[0], min(N_TOPICS, *terms.shape)
    scores = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(N_POWER_STEPS):
        scores = multiply(terms, multiply(transposed, scores - scores.mean(axis=0)))
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0]
    axes = multiply(transposed, scores - scores.mean(axis=0))
    return axes, multiply(terms, axes).mean(axis=0)
