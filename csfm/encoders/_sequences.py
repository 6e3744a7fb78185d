"""Encoding sequences by their k-mers and, when they are aligned, by their positions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.stats import entropy

from csfm._base import Array, Codes, Indices, Matrix, Stored
from csfm._native.encode import Counts
from csfm._native.runtime import Context
from csfm.encoders._counts import MAX_TERMS, common_terms
from csfm.encoders._encoding import MIN_SHARING_ROWS, EncodedSizes, Encoding, EncodingKind, Size
from csfm.encoders._strands import find_forward_kmers, orient, reverse_complement, seem_reversed
from csfm.encoders._values import as_texts
from csfm.generative import read_sequences

LONGEST_KMER = 6
# Each encoding takes k-mers up to the length at which there are about this many possible ones.
N_POSSIBLE_KMERS = (400, 8000)
POSITIONS = 0  # in number of a k-mer's length
KINDS: tuple[EncodingKind, ...] = ("scaled", "ranks")
BYTES_A_SYMBOL = 200


def check_sequences(X: Any) -> list[Any]:
    """Return a list of strings, or of one-dimensional integer arrays."""
    if isinstance(X, str) or sp.issparse(X) or hasattr(X, "columns") or not np.iterable(X):
        raise ValueError(f"X must be a list of sequences; got a {type(X).__name__}.")
    sequences = [row if isinstance(row, str) else np.asarray(row) for row in X]
    if not sequences:
        raise ValueError("X has no sequence.")
    is_text = any(isinstance(row, str) for row in sequences)
    for number, row in enumerate(sequences):
        if isinstance(row, str):
            continue
        if is_text or row.ndim != 1 or (row.size and row.dtype.kind not in "iu"):
            raise ValueError(
                "Sequences must be all strings or all arrays of integers, and the rows of a table "
                f"must be equally long; row {number} of X is neither."
            )
    return sequences


@dataclass(frozen=True)
class Block(Stored):
    """The columns for the k-mers of one length, or for each symbol at each position."""

    length: int
    terms: Indices


@dataclass(frozen=True)
class SequenceEncoder(Stored):
    alphabet: Array
    blocks: tuple[tuple[Block, ...], ...]  # of each encoding
    n_strands: int = 0  # of DNA or RNA, and 0 for other sequences
    # With one strand, the k-mers that show which way a read runs.
    forward_kmers: Indices = field(default_factory=lambda: np.empty(0, np.int64))

    _stored_as = {"encodings": "blocks"}
    summary = 0
    read = staticmethod(as_texts)

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        lengths = [blocks[-1].length for blocks in self.blocks]
        names = ["positions" if k == POSITIONS else f"k-mers up to {k} long" for k in lengths]
        return tuple(map(Encoding, names, KINDS))

    @property
    def summary_width(self) -> int:
        return sum(max(len(block.terms), 1) for block in self.blocks[self.summary])

    @classmethod
    def fit(cls, X: list[Any], sample: list[Any], n_strands: int = 0) -> Self:
        lengths_by_encoding = _choose_lengths(X, n_strands)[0]
        sample = _as_strands(sample, n_strands)
        forward = find_forward_kmers(sample if n_strands == 1 else [], MIN_SHARING_ROWS)
        sample = orient(sample, forward)
        alphabet = read_sequences(["ACGT"] if n_strands else sample)[1]
        symbols = _Symbols.read(sample, alphabet)
        blocks = tuple(
            tuple(Block(k, common_terms(symbols.terms(k)[1])[0]) for k in lengths)
            for lengths in lengths_by_encoding
        )
        return cls(alphabet, blocks, n_strands, forward)

    @classmethod
    def footprint(cls, X: list[Any], n_strands: int) -> EncodedSizes:
        row_bytes = _row_bytes(X, n_strands)
        kmer_lengths, n_symbols = _choose_lengths(X, n_strands)
        lengths, sizes = row_bytes // BYTES_A_SYMBOL, []
        for kind, ks in zip(KINDS, kmer_lengths, strict=True):
            possible = [n_symbols * len(X[0]) if k == POSITIONS else n_symbols**k for k in ks]
            widths = [min(count, MAX_TERMS, int(lengths.sum()) // 2 + 1) for count in possible]
            entries = sum(np.minimum(lengths, width).mean() for width in widths)
            sizes.append(Size(kind, sum(widths), float(entries)))
        return EncodedSizes(tuple(sizes), row_bytes)

    def row_bytes(self, X: list[Any]) -> Indices:
        return _row_bytes(X, self.n_strands)

    def encode(self, context: Context, X: list[Any], index: int) -> Matrix:
        strands = orient(_as_strands(X, self.n_strands), self.forward_kmers)
        symbols = _Symbols.read(strands, self.alphabet)
        return sp.hstack([symbols.encode(block, len(X)) for block in self.blocks[index]], "csr")

    def describe_changes(self, X: list[Any]) -> Iterator[str]:
        if seem_reversed(X[:: len(X) // 500 + 1], self.forward_kmers):
            yield (
                "Many of these reads seem to be from the other strand than those of the fit. Fit "
                "again with both_strands."
            )

    def find_blank_rows(self, X: list[Any]) -> Indices:
        known = set(self.alphabet.tolist()) | set("acgtuU" if self.n_strands else "")
        return np.flatnonzero([known.isdisjoint(row) for row in X])


def count_strands(X: list[Any], both_strands: bool = False) -> int:
    """Return how many strands to read, which is 0 unless the sequences are DNA or RNA."""
    letters = "".join(row[:200] for row in X[:: len(X) // 500 + 1] if isinstance(row, str)).upper()
    counts = Counter(letters.replace("U", "T"))
    n_bases = sum(counts[base] for base in "ACGT")
    if n_bases > 0.95 * (len(letters) - sum(counts[gap] for gap in "N-.")):
        return 1 + both_strands
    if both_strands:
        raise ValueError("both_strands is for DNA or RNA, and these sequences have other letters.")
    return 0


def _as_strands(X: list[Any], n_strands: int) -> list[Any]:
    """Write RNA as DNA, with the other strand after an unknown letter, which no k-mer crosses."""
    if not (n_strands and isinstance(X[0], str)):
        return X
    strands = [row.upper().replace("U", "T") for row in X]
    if n_strands == 1:
        return strands
    return [f"{strand}N{reverse_complement(strand)}" for strand in strands]


def _row_bytes(X: list[Any], n_strands: int) -> Indices:
    return BYTES_A_SYMBOL * max(n_strands, 1) * np.fromiter(map(len, X), np.int64, len(X))


def _choose_lengths(X: list[Any], n_strands: int) -> tuple[list[range], int]:
    """Return each encoding's lengths of k-mer, and about how many symbols there are."""
    starts = _as_strands([row[:200] for row in X[:: len(X) // 500 + 1]], min(n_strands, 1))
    counts = np.bincount(read_sequences(starts if any(map(len, starts)) else X)[0].symbols)
    # By entropy, so that a few stray symbols do not shorten the k-mers.
    longest = np.log(N_POSSIBLE_KMERS) / max(entropy(counts), 0.1)
    lengths = [range(1, k + 1) for k in longest.round().clip(1, LONGEST_KMER).astype(int)]
    if n_strands < 2 and len(set(map(len, X))) == 1:
        lengths[1] = range(POSITIONS, POSITIONS + 1)
    return lengths, len(counts)


@dataclass(frozen=True)
class _Symbols:
    """The known symbols of some sequences, end to end."""

    rows: Indices
    positions: Indices
    codes: Codes
    n_codes: int

    @classmethod
    def read(cls, X: list[Any], alphabet: Array) -> Self:
        sequences = read_sequences(X, alphabet)[0]
        indices = np.flatnonzero(sequences.symbols < len(alphabet))
        rows = np.repeat(np.arange(len(X)), sequences.lengths)[indices]
        return cls(
            rows, indices - sequences.starts[rows], sequences.symbols[indices], len(alphabet)
        )

    def terms(self, length: int) -> tuple[Indices, Indices]:
        """Return the row and the number of each k-mer that no unknown symbol interrupts."""
        if length == POSITIONS:
            return self.rows, self.positions * self.n_codes + self.codes
        starts = np.arange(len(self.rows) - length + 1)
        ends = starts + length - 1
        is_unbroken = self.positions[ends] - self.positions[starts] == length - 1
        starts = starts[is_unbroken & (self.rows[ends] == self.rows[starts])]
        terms = np.zeros(len(starts), dtype=np.int64)
        for offset in range(min(length, len(self.rows))):
            terms = terms * self.n_codes + self.codes[starts + offset]
        return self.rows[starts], terms

    def encode(self, block: Block, n_rows: int) -> Matrix:
        """Return the square roots of the counts of a block's terms, in rows of unit length."""
        rows, terms = self.terms(block.length)
        columns, width = block.terms.searchsorted(terms), len(block.terms)
        is_known = np.append(block.terms, -1)[columns] == terms  # No term is negative.
        entries = np.ones(is_known.sum(), np.float32), (rows[is_known], columns[is_known])
        counts = sp.csr_array(entries, shape=(n_rows, max(width, 1)))
        return Counts(np.arange(width), np.ones(width), 0.5).encode(counts)
