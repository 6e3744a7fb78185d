"""Telling which strand of the DNA a read is from, by the k-mers that other reads have one way."""

import numpy as np

from csfm._base import Indices, Mask

KMER_LENGTH = 8
N_KMERS = 4**KMER_LENGTH
MAX_READS, MAX_LETTERS = 2000, 1000  # that are looked at
# A read is turned if this many k-mers speak for that, and four times as many as against.
MIN_VOTES, MIN_VOTE_RATIO = 3, 4
MIN_STRAND_RATIO = 10  # of the reads that have a forward k-mer, to those with its complement

_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_CODES = bytes.maketrans(b"ACGTUacgtu\0\1\2\3", b"\0\1\2\3\3\0\1\2\3\3NNNN")
# The number of each k-mer's reverse complement.
_OPPOSITES = np.arange(N_KMERS).reshape([4] * KMER_LENGTH).T.ravel()[::-1]


def reverse_complement(read: str) -> str:
    return read.translate(_COMPLEMENTS)[::-1]


def find_forward_kmers(reads: list[str], min_reads: int) -> Indices:
    """Return the k-mers that are common in these reads, and whose reverse complement is not."""
    if not reads:
        return np.empty(0, np.int64)
    rows, kmers = _read_kmers(reads[:MAX_READS])
    distinct = np.unique(rows * N_KMERS + kmers) % N_KMERS  # once for each read
    counts = np.bincount(distinct, minlength=N_KMERS)
    is_common = counts >= min_reads + int(5 * counts.mean())  # more than chance makes it
    return np.flatnonzero(is_common & (counts >= MIN_STRAND_RATIO * counts[_OPPOSITES]))


def _count_votes(reads: list[str], forward_kmers: Indices) -> tuple[Indices, Indices]:
    """Return how many of these k-mers each read has as it is written, and when it is turned."""
    rows, kmers = _read_kmers(reads)
    is_forward = np.zeros(N_KMERS, bool)
    is_forward[forward_kmers] = True
    forward, backward = rows[is_forward[kmers]], rows[is_forward[_OPPOSITES[kmers]]]
    return np.bincount(forward, minlength=len(reads)), np.bincount(backward, minlength=len(reads))


def orient(reads: list[str], forward_kmers: Indices) -> list[str]:
    """Turn the reads, in capitals, that clearly run against these k-mers."""
    if not len(forward_kmers) or not isinstance(reads[0], str):
        return reads
    pairs = zip(reads, _are_reversed(reads, forward_kmers), strict=True)
    return [reverse_complement(read) if is_reversed else read for read, is_reversed in pairs]


def seem_reversed(reads: list[str], forward_kmers: Indices) -> bool:
    """Whether many reads lean the other way, each too little to be turned."""
    if not len(forward_kmers) or not isinstance(reads[0], str):
        return False
    forward, backward = _count_votes(reads, forward_kmers)
    n_leaning = np.sum((backward > forward) & ~_are_reversed(reads, forward_kmers))
    return bool(n_leaning > max(4, np.sum(forward > backward) / 2))


def are_partly_reversed(reads: list[str], is_labeled: Mask) -> bool:
    """Whether many unlabeled reads match the labeled ones only when they are turned."""
    labeled, others = (
        [reads[row] for row in rows[:: len(rows) // MAX_READS + 1]]
        for rows in (np.flatnonzero(is_labeled), np.flatnonzero(~is_labeled))
    )
    if not (others and len(forward_kmers := find_forward_kmers(labeled, 3))):
        return False
    return bool(_are_reversed(others, forward_kmers).sum() >= max(5, 0.05 * len(others)))


def _are_reversed(reads: list[str], forward_kmers: Indices) -> Mask:
    forward, backward = _count_votes(reads, forward_kmers)
    return backward >= np.maximum(MIN_VOTES, MIN_VOTE_RATIO * forward)


def _read_kmers(reads: list[str]) -> tuple[Indices, Indices]:
    """Return the row and the number of each k-mer, near either end of a read."""
    half = MAX_LETTERS // 2
    ends = [f"{r}N" if len(r) <= MAX_LETTERS else f"{r[:half]}N{r[-half:]}N" for r in reads]
    letters = ("".join(ends) + "N" * KMER_LENGTH).encode("ascii", "replace")
    codes = np.frombuffer(letters.translate(_CODES), np.uint8)
    rows = np.repeat(np.arange(len(reads)), list(map(len, ends)))
    kmers, is_broken = np.zeros(len(rows), np.int64), np.zeros(len(rows), bool)
    for offset in range(KMER_LENGTH):
        kmers = 4 * kmers + codes[offset : offset + len(rows)]
        is_broken |= codes[offset : offset + len(rows)] > 3
    return rows[~is_broken], kmers[~is_broken]
