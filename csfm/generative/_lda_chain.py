"""The state of LDA's Gibbs sampler, and its sweeps over documents in partitions."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from csfm._base import Floats, Matrix
from csfm._native import lda
from csfm._native.runtime import Context, Rows
from csfm.generative._partitions import Partitions, delay

# The documents' counts stay on the workers for this many sweeps, which a lost worker's repeat.
SWEEPS_BETWEEN_CHECKPOINTS = 10


@dataclass
class Chain:
    """csfm_lda_chain in src_c/lda/lda.h."""

    n_topics: int
    topic_prior: float
    word_prior: float
    seed: int
    word_cells: NDArray[np.uint32]
    document_counts: NDArray[np.uint32]
    n_sweeps: int = 0
    first_document: int = 0

    @classmethod
    def start(
        cls, shape: tuple[int, int], n_topics: int, priors: tuple[float, float], seed: int
    ) -> Self:
        width = lda.width(n_topics)
        word_cells = np.zeros(shape[1] * n_topics + 2 * width, np.uint32)
        return cls(n_topics, *priors, seed, word_cells, np.zeros((shape[0], width), np.uint32))

    @property
    def word_counts(self) -> NDArray[np.uint32]:
        """Words x topics."""
        return self.word_cells[: -2 * lda.width(self.n_topics)].reshape(-1, self.n_topics)


class PartitionedCorpus:
    """Each partition draws the same topics, and its documents' draws are those of one machine."""

    def __init__(self, context: Context, model: Any, data: Partitions, n_tokens: float) -> None:
        self._context, self._model, self._data = context, model, data
        self.shape, self.n_tokens = data.shape, n_tokens

    def sweep(self, chain: Chain, n_sweeps: int, summed: Floats | None) -> float:
        """Return the last sweep's log-likelihood, and add each one's word counts to ``summed``."""
        import dask

        firsts = np.cumsum([0, *self._data.sizes[:-1]]).tolist()
        counts = [part.copy() for part in self._data.split(chain.document_counts)]
        for number in range(1, n_sweeps + 1):
            shared = (replace(chain, document_counts=chain.document_counts[:0]),)
            tasks = delay(sweep_part, self._model, shared, self._data.parts, firsts, counts)
            swept = dask.persist(*tasks)
            cells, scores = zip(*dask.compute(*(part[:2] for part in swept)), strict=True)
            chain.word_cells[:], counts = sum(cells), [part[2] for part in swept]
            chain.n_sweeps += 1
            if number == n_sweeps or number % SWEEPS_BETWEEN_CHECKPOINTS == 0:
                counts = list(dask.compute(*counts))
            if summed is not None:
                summed += chain.word_counts
            self._context.advance()
        np.concatenate(counts, out=chain.document_counts)
        return float(sum(scores))


def sweep_part(
    model: Any, context: Context, data: Matrix, first: int, counts: Any, shared: Chain
) -> tuple[NDArray[np.uint32], float, NDArray[np.uint32]]:
    cells, counts = shared.word_cells.copy(), counts.copy()
    chain = replace(shared, word_cells=cells, document_counts=counts, first_document=first)
    return cells, lda.sweep(context, Rows(data), chain, 1), counts
