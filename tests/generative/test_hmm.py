from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sfm_reference import frequencies_match, tilt_loss

from csfm import HMM
from csfm.generative._protocol import MapChoice, Tilt


def random_model(n_states, n_symbols, seed=0):
    rng = np.random.default_rng(seed)
    model = HMM(n_states, max_iter=1, tol=0).fit([np.arange(n_symbols)])
    model.start_ = rng.dirichlet(np.ones(n_states))
    model.transitions_ = rng.dirichlet(np.ones(n_states), n_states)
    model.emissions_ = rng.dirichlet(np.ones(n_symbols), n_states)
    return model


def peer_of(model, **arguments):
    peer = CategoricalHMM(model.n_states, init_params="", **arguments)
    peer.startprob_, peer.transmat_ = model.start_, model.transitions_
    peer.emissionprob_ = model.emissions_
    return peer


def every_path(model, symbols):
    """Return each path's joint probability with the symbols, and its three tables of counts."""
    n, n_symbols = model.emissions_.shape
    chances, counts = [], []
    for path in product(range(n), repeat=len(symbols)):
        start, moves, emitted = np.zeros(n), np.zeros((n, n)), np.zeros((n, n_symbols))
        start[path[0]] = 1
        for move in pairwise(path):
            moves[move] += 1
        for state, symbol in zip(path, symbols, strict=True):
            if symbol < n_symbols:
                emitted[state, symbol] += 1
        chance = model.start_[path[0]] * np.prod(model.transitions_**moves)
        chances.append(chance * np.prod(model.emissions_**emitted))
        counts.append(np.r_[start, moves.ravel(), emitted.T.ravel()])
    return np.array(chances), np.array(counts)


def flat_counts(model, tables):
    return tables.reshape(-1, tables.shape[-1])[:-1, : model.n_states].ravel()


@pytest.mark.parametrize(("n_states", "longest"), [(1, 5), (3, 5), (5, 3), (9, 3)])
def test_likelihoods_and_counts_against_every_path(context, n_states, longest):
    model, rng = random_model(n_states, 3), np.random.default_rng(0)
    rows = [rng.integers(0, 4, rng.integers(1, longest + 1)) for _ in range(11)]  # 3 is unseen
    tables = model._paths(model._read(rows, reset=False)).expected_counts(context)
    for symbols, score, table in zip(rows, model.score_samples(rows), tables, strict=True):
        chances, counts = every_path(model, symbols)
        assert score == pytest.approx(np.log(chances.sum()), abs=1e-12)
        assert_allclose(flat_counts(model, table), chances @ counts / chances.sum(), atol=1e-12)


def test_path_frequencies_against_every_path(isa):
    model, rows = random_model(3, 3), [[0, 2, 7, 1], [1], [2, 2, 0]]
    for symbols, paths in zip(rows, model.sample_hidden(rows, 20_000, 0), strict=True):
        chances, _ = every_path(model, symbols)
        numbers = paths @ 3 ** np.arange(len(symbols))[::-1]
        assert frequencies_match(
            np.bincount(numbers, minlength=len(chances)), chances / chances.sum()
        )


@pytest.mark.parametrize("n_states", [2, 4, 6, 8])
def test_long_sequences_against_hmmlearn(isa, n_states):
    model, rng = random_model(n_states, 5), np.random.default_rng(0)
    # The forward pass is kept in segments, of a multiple of 512 steps that depends on the sizes.
    rows = [rng.integers(0, 5, n) for n in (511, 512, 513, 1024, 2600, 3, 2049, 8192, 8193)]
    peer = peer_of(model)
    assert_allclose(model.score_samples(rows), [peer.score(row[:, None]) for row in rows])
    posteriors = [peer.predict_proba(row[:, None]) for row in rows]
    assert_allclose(model.transform(rows), [states.mean(axis=0) for states in posteriors])
    paths = model.sample_hidden(rows[4:5], 500, 0)[0]
    frequencies = np.stack([(paths == state).mean(axis=0) for state in range(n_states)], axis=1)
    assert_allclose(frequencies, posteriors[4], atol=5 * 0.5 / np.sqrt(500))


def test_an_em_step_is_hmmlearns():
    rng = np.random.default_rng(0)
    rows = [rng.integers(0, 4, rng.integers(2, 60)) for _ in range(30)]
    before, after = (HMM(3, max_iter=n, tol=0, random_state=0).fit(rows) for n in (1, 2))
    priors = {f"{name}_prior": 1.1 for name in ("startprob", "transmat", "emissionprob")}
    peer = peer_of(before, n_iter=1, **priors)
    peer.fit(np.concatenate(rows)[:, None], [len(row) for row in rows])
    assert_allclose(after.start_, peer.startprob_)
    assert_allclose(after.transitions_, peer.transmat_)
    assert_allclose(after.emissions_, peer.emissionprob_)


def test_planted_states_are_recovered():
    truth = random_model(3, 6)
    truth.transitions_ = np.eye(3) * 0.85 + 0.05
    truth.emissions_ = np.kron(np.eye(3), [0.38, 0.38]) + 0.04
    rows = [peer_of(truth).sample(200, random_state=seed)[0][:, 0] for seed in range(60)]
    # About one start in three finds them.
    model = max(
        (HMM(3, random_state=seed).fit(rows) for seed in range(12)), key=lambda m: m.score(rows)
    )
    order = np.argsort(model.emissions_.argmax(axis=1))
    assert_allclose(model.emissions_[order], truth.emissions_, atol=0.03)
    assert_allclose(model.transitions_[order][:, order], truth.transitions_, atol=0.03)


def test_a_million_symbols_do_not_underflow():
    model = random_model(4, 4)
    symbols = np.random.default_rng(0).integers(0, 4, 10**6)
    expected = peer_of(model, implementation="scaling").score(symbols[:, None])
    assert model.score_samples([symbols, [1]])[0] == pytest.approx(expected, rel=1e-10)
    assert model.transform([symbols]).sum() == pytest.approx(1)


def path_features(model, symbols, counts, posterior, is_raw):
    n, n_symbols = model.emissions_.shape
    if is_raw:
        moves = (posterior @ counts)[n : n + n * n].reshape(n, n)
        logs = np.log(moves / moves.sum(axis=1, keepdims=True)).ravel()
        vectors = np.c_[counts, counts[:, n : n + n * n] * logs]
    else:
        pairs = np.bincount(symbols[:-1] * n_symbols + symbols[1:], minlength=n_symbols**2)
        roots = np.sqrt(np.c_[counts, np.tile(pairs, (len(counts), 1))] / len(symbols))
        raw = np.c_[roots, np.full(len(counts), 0.1 * np.log(len(symbols)))]
        vectors = np.c_[(raw - model._map.center) * model._map.scale, np.full(len(counts), 0.3)]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize(("sampler", "n_draws"), [("rejection", 10), ("importance", 400)])
def test_tilted_counts_against_every_path(context, is_raw, sampler, n_draws):
    model, rng = random_model(2, 3), np.random.default_rng(1)
    training = model._read(rng.integers(0, 3, (20, 5)), reset=False)
    model._fix_map(context, training, MapChoice(is_raw))
    symbols, n_rows = np.array([0, 2, 1, 1]), 40_000 // n_draws
    chances, counts = every_path(model, symbols)
    vectors = path_features(model, symbols, counts, chances / chances.sum(), is_raw)
    u = rng.normal(0, 2, (vectors.shape[1], 3))
    tilted = softmax(np.log(chances) - 3 * np.array([tilt_loss(a, 0) for a in vectors @ u]))

    source = model._source(context, model._read([symbols] * n_rows, reset=False))
    table = source.empty_table(n_draws)
    tilt = Tilt(u, np.zeros(n_rows, np.int32), 3, sampler, n_draws, seed=0)
    statistics, _ = source.sample(context, tilt, table)
    drawn = flat_counts(model, statistics.reshape(-1, 8)) / n_rows
    assert_allclose(drawn, tilted @ counts, atol=0.025)
    assert np.abs(drawn - chances @ counts / chances.sum()).max() > 0.08
    mean_vector = table.weights.ravel() @ table.values.reshape(-1, len(u)) / n_rows
    assert_allclose(mean_vector, tilted @ vectors, atol=0.01)


def test_every_way_of_writing_sequences_agrees():
    text = ["abca", "", "cc\0b", "bé"]
    expected = HMM(2, random_state=0).fit_transform(text)
    numbers = [[ord(letter) for letter in row] for row in text]
    for X in (np.array(text), pd.Series(text), pd.DataFrame({"dna": text}), tuple(text), numbers):
        assert_array_equal(HMM(2, random_state=0).fit_transform(X), expected)


@pytest.mark.filterwarnings("ignore:Most of the symbols")
def test_an_empty_sequence_keeps_its_row():
    model = random_model(3, 3)
    assert_allclose(model.transform([[0], []])[1], model.start_)
    assert model.score_samples([[], [9, 9]]) == pytest.approx([0, 0])
    assert model.sample_hidden([[], [1]], 2)[0].shape == (2, 0)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("abc", "got str"),
        ([], "no rows"),
        (["", ""], "Every sequence in X is empty"),
        (["ab", None], "row 1 is None"),
        ([[1], "ab"], "row 1 is 'ab'"),
        ([[1], [0.5]], r"row 1 is \[0.5\]"),
        ([1, 2, 3], "row 0 is 1"),
        ([np.arange(100_001)], "over 100,000 distinct symbols"),
    ],
)
def test_bad_sequences_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        HMM().fit(X)


def test_strings_and_integers_do_not_mix():
    with pytest.raises(ValueError, match="fitted on integer arrays"):
        random_model(2, 3).transform(["ab"])


def test_sequences_in_another_case_warn():
    with pytest.warns(UserWarning, match="same case"):
        HMM(1).fit(["ACGT"]).transform(["acgt"])


@pytest.mark.parametrize("rows", [["a" * 8 + "b" * 8, "b" * 6 + "a" * 11], ["abababab", "bababab"]])
def test_no_seed_leaves_the_states_alike(rows):
    for seed in range(30):
        emissions = HMM(2, random_state=seed).fit(rows * 10).emissions_
        assert_allclose(np.sort(emissions[:, 0]), [0, 1], atol=0.01)
