"""The SFM paper's toy, and its three sweeps for each model, as pictures."""

from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

import csfm
from bench.datasets import keep_labels, load, load_numeric, take
from bench.papers.sfm_accuracy import accuracy, halves
from bench.report import command_line, print_table

N_SPLITS = 3
# For each model: its set, the model sizes, and the numbers of labels. The first of those is kept
# while the unlabeled rows vary.
SWEEPS = {
    csfm.GMM: ("breast_tissue", [2, 4, 8, 16], [12, 20, 35, 53]),
    csfm.LDA: ("ot_scenes", [2, 5, 10, 20], [24, 80, 270, 1344]),
    csfm.HMM: ("scop40_superfamilies", [2, 4, 8, 15], [24, 70, 200, 631]),
}
UNLABELED_SHARES = [0, 0.1, 0.3, 1]


def measure(
    data: Any, model: Any, n_rounds: int | None, n_labels: int, unlabeled_share: float, seed: int
) -> float:
    X, X_test, y, y_test = halves(*data, seed)
    few = keep_labels(y, n_labels, seed)
    unlabeled = np.flatnonzero(few < 0)
    rows = np.r_[np.flatnonzero(few >= 0), unlabeled[: round(unlabeled_share * len(unlabeled))]]
    classifier = csfm.SFMClassifier(model, n_rounds=n_rounds, random_state=seed)
    return accuracy(classifier, take(X, rows), few[rows], X_test, y_test)


def curve(run: Parallel, data: Any, settings: list[tuple[Any, ...]]) -> np.ndarray:
    scores = run(delayed(measure)(data, *one, seed) for one in settings for seed in range(N_SPLITS))
    return np.reshape(scores, (-1, N_SPLITS)).mean(axis=1)


def draw_sweeps(run: Parallel, folder: Path) -> Figure:
    figure = Figure(figsize=(10, 8), layout="constrained")
    for axes, (kind, (name, sizes, labels)) in zip(
        figure.subplots(3, 3), SWEEPS.items(), strict=True
    ):
        data = (load_numeric if kind is csfm.GMM else load)(folder, name)
        for n_rounds, style in ((0, "o-"), (5, "s--")):
            legend = f"{n_rounds} rounds of feedback"
            settings = [(kind(size), n_rounds, labels[-1], 0) for size in sizes]
            axes[0].plot(sizes, curve(run, data, settings), style, label=legend)
            settings = [(kind(), n_rounds, labels[0], share) for share in UNLABELED_SHARES]
            axes[2].plot(UNLABELED_SHARES, curve(run, data, settings), style, label=legend)
        for share, style, legend in ((1, "^-C2", "with unlabeled rows"), (0, "v--C3", "without")):
            settings = [(kind(), None, n_labels, share) for n_labels in labels]
            axes[1].plot(labels, curve(run, data, settings), style, label=legend)
        axes[0].set(
            xlabel="model size", ylabel=f"{kind.__name__}, {name}\naccuracy %", xticks=sizes
        )
        axes[1].set(xlabel="labels", xscale="log")
        axes[1].set_xticks(labels, map(str, labels))
        axes[1].xaxis.set_minor_formatter(NullFormatter())
        axes[2].set(xlabel=f"share of the unlabeled rows used\n({labels[0]} labels)")
        for axis in axes:
            axis.legend(fontsize="small")
    return figure


def toy(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The paper's four Gaussians in a row. It does not say which class is which; they alternate."""
    rng = np.random.default_rng(seed)
    source = rng.integers(4, size=n_rows)
    means = np.array([[10, 10], [20, 10], [30, 10], [40, 10]])
    variances = np.array([[8, 8], [10, 8], [12, 8], [10, 8]])
    return rng.normal(means[source], np.sqrt(variances[source])), source % 2


def draw_toy() -> Figure:
    figure, rows = Figure(figsize=(13, 3), layout="constrained"), []
    variants = {
        "The defaults": {},
        "GMM(10)": {"model": csfm.GMM(10)},
        "GMM(10), the paper's recipe": {"model": csfm.GMM(10), "recipe": "paper"},
    }
    for axis, (name, arguments) in zip(figure.subplots(1, 3), variants.items(), strict=True):
        scores = []
        for seed in reversed(range(20)):
            X, y = toy(400, seed)
            few = keep_labels(y, 32, seed)
            classifier = csfm.SFMClassifier(**arguments, random_state=seed)
            given = (X[few >= 0], few[few >= 0]), (X, few)
            scores.append([accuracy(classifier, *one, *toy(5000, 100)) for one in given])
        rows.append([name, *np.mean(scores, axis=0)])
        csfm.plot.BoundaryDisplay.from_estimator(classifier.fit(X, few), X, few, ax=axis)
        axis.set_title(name, pad=24)
    header = ["", "Labeled rows alone", "With unlabeled rows"]
    print_table("Toy, accuracy %, 32 labels, 20 draws", header, rows)
    return figure


def main(data: Path, jobs: int, out: Path, toy_only: bool) -> None:
    draw_toy().savefig(out / "sfm-toy.png", dpi=80)
    if not toy_only:
        draw_sweeps(Parallel(jobs), data).savefig(out / "sfm-sweeps.png", dpi=80)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    parser.add_argument("--toy-only", action="store_true")
    main(**vars(parser.parse_args()))
