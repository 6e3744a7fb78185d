"""AutoClassifier's speed, and its neighbour search's, each beside a peer in the same run."""

import time
import warnings
from functools import partial
from statistics import median

import faiss
import numpy as np
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from threadpoolctl import threadpool_limits

from bench.accuracy.suite import percent_wrong
from bench.datasets import keep_labels
from bench.report import command_line, median_seconds, print_table
from csfm import AutoClassifier
from csfm._base.context import open_context
from csfm._native.pairwise import search_all
from csfm.auto._neighbours import build_index

K = 21
Row = list[object]


def sample(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X, y = make_classification(n_rows, n_columns, n_informative=5, random_state=0)
    return X, keep_labels(y, 100, 0), y


def auto(**arguments: object) -> AutoClassifier:
    return AutoClassifier(**{"n_threads": 1, "random_state": 0} | arguments)


def tiny_fit() -> Row:
    """A hundred fits of each."""
    X, y = make_classification(200, 10, random_state=0)
    models, partial_y = (
        (auto(), SelfTrainingClassifier(LogisticRegression())),
        keep_labels(y, 20, 0),
    )
    seconds = median_seconds(*(partial(model.fit, X, partial_y) for model in models), repeats=25)
    return ["200 x 10, 100 fits", "`SelfTrainingClassifier`", *(100 * each for each in seconds)]


def small_fit() -> Row:
    X, partial_y, _ = sample(3000, 30)
    peer = LabelSpreading(gamma=1 / 30)
    seconds = median_seconds(*(partial(model.fit, X, partial_y) for model in (auto(), peer)))
    return ["3,000 x 30", "`LabelSpreading`, RBF", *seconds]


def refit() -> Row:
    X, partial_y, y = sample(20_000, 30)
    fresh, again = [], []
    for _ in range(3):
        model = auto(warm_start=True)
        for record, labels in ((fresh, partial_y), (again, keep_labels(y, 110, 0))):
            start = time.perf_counter()
            model.fit(X, labels)
            record.append(time.perf_counter() - start)
    return ["20,000 x 30, ten more labels", "A fresh fit", median(again), median(fresh)]


def two_threads() -> Row:
    X, partial_y, _ = sample(40_000, 30)
    runs = (partial(auto(n_threads=n).fit, X, partial_y) for n in (2, 1))
    return ["40,000 x 30, two threads", "One thread", *median_seconds(*runs, repeats=9)]


def million() -> Row:
    X, partial_y, y = sample(1_000_000, 20)
    models = auto(memory_limit="1GB"), SelfTrainingClassifier(LogisticRegression(max_iter=300))
    seconds = median_seconds(*(partial(model.fit, X, partial_y) for model in models), repeats=1)
    errors = [
        percent_wrong(p, y, partial_y < 0) for p in (models[0].transduction_, models[1].predict(X))
    ]
    print(
        f"A million rows: peak {models[0].peak_memory_ / 1e6:.0f} MB; errors {np.round(errors, 1)}%"
    )
    return ["1,000,000 x 20", "`SelfTrainingClassifier`", *seconds]


def neighbours(n_rows: int, n_columns: int) -> Row:
    """Each builds an index and searches it for every row, faiss with as few probes as suffice."""
    points = sample(n_rows, n_columns)[0].astype(np.float32)
    with open_context(auto()) as context:
        truth = search_all(context, points, points[:1000], K)[0]

        def recall(found: np.ndarray) -> float:
            return float((found[:, :, None] == truth[:, None]).any(axis=2).mean())

        def ours() -> None:
            build_index(context, points)[0].native.search(context, points, K)

        index, order = build_index(context, points)
        target = recall(order[index.native.search(context, points[:1000], K)[0]])

        def build_peer(n_probes: int) -> faiss.Index:
            peer = faiss.index_factory(n_columns, f"IVF{len(index.centres)},Flat")
            peer.nprobe, peer.cp.niter = n_probes, 4
            peer.train(points[: 40 * len(index.centres)])
            peer.add(points)
            return peer

        peer = build_peer(1)
        while recall(peer.search(points[:1000], K)[1]) < target - 0.005:
            peer.nprobe += 1
        seconds = median_seconds(ours, lambda: build_peer(peer.nprobe).search(points, K), repeats=3)
    return [f"Neighbours, {n_rows:,} x {n_columns}, recall {target:.2f}", "faiss IVF", *seconds]


def main() -> None:
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--brief", action="store_true", help="only the small fits")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        rows = [tiny_fit(), small_fit(), refit()]
        if not arguments.brief:
            rows += [two_threads(), million(), neighbours(100_000, 16), neighbours(50_000, 64)]
    rows = [[*row, row[2] / row[3]] for row in rows]
    print_table("Seconds", ["Job", "Beside", "csfm", "The other", "Ratio"], rows, digits=2)


if __name__ == "__main__":
    main()
