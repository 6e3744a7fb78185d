"""The encodings of numbers, counts and sequences, against their formulas."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import rankdata
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from csfm.encoders._counts import POWERS, CountEncoder
from csfm.encoders._encoding import cut_blocks, equal_rows
from csfm.encoders._sequences import SequenceEncoder
from csfm.encoders._tables import ColumnsEncoder


def test_ranks_match_scipy(context):
    X = np.random.default_rng(0).integers(6, size=(100, 3)).astype(float)
    encoded = ColumnsEncoder.fit(X, X, ["number"] * X.shape[1]).encode(context, X, 1)
    np.testing.assert_allclose(encoded, (rankdata(X, axis=0) - 0.5) / 100, atol=1e-6)


def test_scaled_columns_have_logarithmic_tails_and_flagged_gaps(context):
    column = np.random.default_rng(0).standard_cauchy(101)
    X = np.append(column, np.nan)[:, None]
    encoded = ColumnsEncoder.fit(X, X, ["number"] * X.shape[1]).encode(context, X, 0)
    centre = np.sort(column)[48:53].mean()  # The median itself is a cell.
    expected = 2 * np.arcsinh((column - centre) / (2 * column.std()))
    np.testing.assert_allclose(encoded[:-1, 0], expected, atol=1e-5)
    assert encoded[-1].tolist() == [0, 1]


@pytest.mark.parametrize("index", [0, 1])
def test_counts_are_damped_tf_idf(context, index):
    X = sp.csr_array(np.random.default_rng(0).poisson(0.5, size=(60, 12)).astype(float))
    expected = normalize(TfidfTransformer().fit_transform(X).power(POWERS[index])).toarray()
    encoded = CountEncoder.fit(X, X).encode(context, X, index)
    np.testing.assert_allclose(encoded.toarray(), expected, atol=1e-6)


def test_kmers_match_counting_and_stop_at_unknown_symbols(context):
    training = ["ABBABAAB", "BBAAAB", "", "ABABBBAA"] * 2
    encoder = SequenceEncoder.fit(training, training)
    pairs = encoder.encode(context, ["AAB?BAB", "", "BA"], 0).toarray()[:, 2:6]
    for row, pieces in zip(pairs, [["AA", "AB", "BA", "AB"], [], ["BA"]], strict=True):
        shares = [Counter(pieces)[pair] / max(len(pieces), 1) for pair in ("AA", "AB", "BA", "BB")]
        np.testing.assert_allclose(row**2, shares, atol=1e-6)


def test_blocks_are_cut_by_size():
    blocks = cut_blocks(np.array([900, 900, 5000, 100, 100, 100, 1800]), 2000)
    assert [(block.start, block.stop) for block in blocks] == [(0, 2), (2, 3), (3, 6), (6, 7)]
    assert len(cut_blocks(equal_rows(100, 99), 1000)) == 10
