"""The generative models' and SFM's speed: beside peers, in other forms, and on two threads."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

import csfm
from bench.report import command_line, median_seconds, print_table, save_rows
from bench.speed.machine import bandwidth, peak_flops, share_of_limit, side_by_side
from bench.speed.sfm_races import Race, clusters, corpus, races
from csfm._base.context import open_context
from csfm._base.labels import read_labels
from csfm._native.ledger import Ledger
from csfm._native.runtime import INSTRUCTION_SETS
from csfm.sfm._recipes import read_settings
from csfm.sfm._training import tilt_of


def seconds_of(race: Race, *runs: Callable[..., Any], repeats: int = 3) -> np.ndarray:
    if race.steps is None:
        return np.array(median_seconds(*runs, repeats=repeats + 2))
    timed = [partial(run, count) for count in race.steps for run in runs]
    few, many = np.reshape(median_seconds(*timed, repeats=repeats), (2, -1))
    return (many - few) / (race.steps[1] - race.steps[0])


def answer_of(race: Race, run: Callable[..., Any]) -> Any:
    if race.steps and race.n_chains > 1:
        return [run(race.steps[1], seed) for seed in range(race.n_chains)]
    return run() if race.steps is None else run(race.steps[1])


def on_avx2(run: Callable[..., Any]) -> Callable[..., Any]:
    def narrow(*arguments: Any) -> Any:
        with mock.patch.dict(os.environ, CSFM_ISA=INSTRUCTION_SETS[:2][-1]):
            return run(*arguments)

    return narrow


def beside_peers() -> None:
    rows = []
    for race in races():
        peers = {name: peer for name, peer in race.peers.items() if peer}
        ours, narrow, *theirs = seconds_of(race, race.ours, on_avx2(race.ours), *peers.values())
        flops = race.flops / (1 + race.is_single)
        share = share_of_limit(ours, flops, race.nbytes, race.n_random_words) if flops else "-"
        for name, seconds in zip(peers, theirs, strict=True):
            rows.append([race.work, name, 1e3 * ours, seconds / ours, seconds / narrow, share])
    header = ["Work", "Peer", "csfm, ms", "Ratio", "With AVX2", "Of the limit"]
    title = f"One core: {peak_flops() / 1e9:.0f} GFLOP/s in float64, {bandwidth() / 1e9:.0f} GB/s"
    print_table(title, header, rows)
    save_rows("sfm_speed", header, rows)


def same_answers() -> None:
    rows = []
    for race in races():
        answer = answer_of(race, race.ours)
        for name, peer in race.peers.items():
            if peer:
                difference = race.difference(answer, answer_of(race, peer))
                verdict = "agree" if difference <= race.most_difference else "TOO FAR"
                rows.append([race.work, name, f"{difference:.1e}", verdict])
    print_table("The peers' answers", ["Work", "Peer", "Relative difference", ""], rows)


def time_and_megabytes(race: Race) -> tuple[float, float]:
    with Ledger() as ledger:
        race.ours() if race.steps is None else race.ours(race.steps[0])
    return seconds_of(race, race.ours, repeats=1)[0], ledger.peak / 1e6


def in_other_forms() -> None:
    rows = []
    single = {race.work: seconds_of(race, race.ours)[0] for race in races(dtype=np.float32)}
    for race, large in zip(races(), races(size=10), strict=True):
        seconds, megabytes = seconds_of(race, race.ours)[0], time_and_megabytes(race)[1]
        large_seconds, large_megabytes = time_and_megabytes(large)
        in_float32 = single[race.work] / seconds if race.work in single else "-"
        rows.append([race.work, in_float32, large_seconds / seconds, megabytes, large_megabytes])
    header = ["Work", "float32, time x", "10x rows, time x", "MB", "10x rows, MB"]
    print_table("In other forms", header, rows)


def on_two_threads() -> None:
    table, y = clusters(400_000, 20, 4)
    documents = corpus(10_000, 10)
    walks = np.random.default_rng(0).integers(20, size=(10_000, 250))
    rejection = partial(csfm.SFMClassifier, sampler="rejection", n_rounds=5)
    mixture, topics, states = csfm.GMM(), csfm.LDA(), csfm.HMM(max_iter=50, tol=0)
    labels = {
        "table": y,
        "documents": documents[:, :2500].sum(axis=1) > 75,
        "walks": (walks < 10).sum(axis=1) > 125,
    }
    fits = {
        "GMM, 400,000 x 20, 200 iterations": (csfm.GMM(tol=0), table, None),
        "LDA, 10,000 x 150": (topics, documents, None),
        "HMM, 10,000 x 250, 50 iterations": (states, walks, None),
        "SFM, the defaults": (csfm.SFMClassifier(), table, y),
        "SFM-GMM": (csfm.SFMClassifier(mixture), table, y),
        "SFM-GMM, 5 rounds of rejection": (rejection(mixture), table, y),
        "SFM-LDA, 5 rounds of rejection": (rejection(topics), documents, labels["documents"]),
        "SFM-HMM, 5 rounds of rejection": (rejection(states), walks, labels["walks"]),
    }
    rows = []
    for name, (estimator, X, y) in fits.items():
        models = [clone(estimator).set_params(n_threads=n, random_state=0) for n in (1, 1, 2)]
        first, second, threaded = (partial(model.fit, X, y) for model in models)
        pair = partial(side_by_side, first, second)
        one, two, both = median_seconds(first, threaded, pair, repeats=3)
        serial = f"{max(0, 2 * two / one - 1):.0%}"
        rows.append([name, one, one / two, 2 * one / both, serial])
    header = ["Fit", "One thread, s", "Two threads, speed x", "Two fits at once, speed x"]
    print_table("The serial share is by Amdahl's law", [*header, "Serial share"], rows, 2)
    save_rows("sfm_threads", [*header, "Serial share"], rows)


def accepted_draws() -> None:
    """One tilted E-step by rejection, on one thread. Each row keeps ten draws."""
    table, y = clusters(20_000, 20, 4)
    documents = corpus(1000, 10)
    walks = np.random.default_rng(0).integers(20, size=(1000, 250))
    problems = [
        (csfm.GMM(), table, y),
        (csfm.LDA(), documents, documents[:, :2500].sum(axis=1) > 75),
        (csfm.HMM(max_iter=50, tol=0), walks, (walks < 10).sum(axis=1) > 125),
    ]
    rows = []
    for (model, X, y), recipe in product(problems, ("default", "paper")):
        settings = {"recipe": recipe, "sampler": "rejection", "n_threads": 1, "random_state": 0}
        classifier = csfm.SFMClassifier(model, n_rounds=0, **settings).fit(X, y)
        model, u = classifier.model_, np.ascontiguousarray(classifier.coef_.T)
        tilt = tilt_of(u, read_labels(y, len(y), None), read_settings(classifier, model), 0, 1)
        data = model._read(X, reset=False)
        with open_context(classifier) as context:
            step = partial(model._expect_tilted, context, data, model._encode(context, data), tilt)
            n_proposed, n_accepted, n_capped_rows, _ = step().diagnostics
            rate = n_accepted / median_seconds(step, repeats=3)[0]
        shares = 100 * n_accepted / n_proposed, 100 * n_capped_rows / len(y)
        rows.append([type(model).__name__, recipe, *shares, f"{rate:,.0f}"])
    header = ["Model", "Recipe", "Accepted, %", "Rows at the cap, %", "Accepted draws/s"]
    print_table("The rejection sampler", header, rows)


def python_overhead() -> None:
    """Two rows leave the core nothing to do, so their fit is all Python."""
    X, y = clusters(200, 20, 4)
    few, classifier = np.where(np.arange(200) < 20, y, -1), csfm.SFMClassifier(random_state=0)
    runs = (
        lambda: classifier.fit(X, few),
        lambda: classifier.fit(X[:2], np.arange(2)),
        lambda: validate_data(csfm.GMM(), X),
    )
    whole, empty, validation = 1e3 * np.array(median_seconds(*runs, repeats=300))
    header = ["SFM fit, 200 x 20", "Python beyond validation, at most"]
    print_table("Milliseconds", header, [[whole, empty - validation]], 2)


PARTS = {
    part.__name__: part
    for part in (
        beside_peers,
        same_answers,
        in_other_forms,
        on_two_threads,
        accepted_draws,
        python_overhead,
    )
}

if __name__ == "__main__":
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in parser.parse_args().parts:
            PARTS[name]()
