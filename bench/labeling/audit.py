"""Whether Labeler.accept keeps its promise, and how many rows it accepts, after 100 labels."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from bench.accuracy.suite import Record, load_sample, measure_sets, print_by_set, suite_arguments
from bench.datasets import take
from bench.labeling.loop import at_random, teach
from csfm import Labeler
from csfm.labeling._plan import MAX_MISSED
from csfm.stats import Audit

N_LABELS, N_AUDITED, MAX_ERROR, DELTA = 100, 300, 0.05, 0.1
MIN_ROWS, N_LEAKY = 600, 12


def is_failure(rows: np.ndarray, labels: np.ndarray, y: np.ndarray) -> bool:
    return bool(np.sum(labels != y[rows]) > MAX_ERROR * len(rows))


def measure_audits(labeler: Labeler, y: np.ndarray, n_audits: int) -> Record:
    """Freeze the model once, and draw from its predictions again and again."""
    twin, results = copy.deepcopy(labeler), []
    twin.audit(1, max_error=MAX_ERROR)
    frozen = twin.project.ledger.open_audit.audit
    predicted = twin.project.answers().names(frozen.predicted).astype(np.int32)
    frozen = replace(frozen, predicted=predicted, drawn=frozen.drawn[:0], step=0)
    is_wrong, members = predicted != y[frozen.pool], np.eye(y.max() + 2, y.max() + 1, dtype=bool)
    for seed in range(n_audits):
        audit = frozen.enlarged(N_AUDITED, seed)
        codes = np.where(np.equal(labeler.labels_, None), -1, y)
        codes[audit.drawn] = y[audit.drawn]
        is_held = audit.find_hiding(codes, members, MAX_MISSED)
        result = audit.accept(codes, codes < 0, MAX_ERROR, DELTA, is_held=is_held)
        wrong_so_far = np.cumsum(is_wrong[codes[frozen.pool] < 0])
        sizes = np.arange(1, len(wrong_so_far) + 1)
        hindsight = sizes[wrong_so_far <= MAX_ERROR * sizes].max(initial=0)
        failed = is_failure(result.rows, result.labels, y)
        results.append([len(result.rows) / len(sizes), hindsight / len(sizes), failed])
    return dict(
        zip(("Accepted", "Hindsight", "Failures"), 100 * np.mean(results, axis=0), strict=True)
    )


def measure_leak(labeler: Labeler, y: np.ndarray) -> float:
    """Train on the audit's rows before the freeze. Return the p-value of its failures."""
    pool, n_failures = np.flatnonzero(np.equal(labeler.labels_, None)), 0
    for seed in range(N_LEAKY):
        drawn = np.random.default_rng(seed).choice(pool, N_AUDITED, replace=False)
        labeler.label(drawn, y[drawn])
        classes = labeler.classifier_.classes_
        probabilities = labeler.classifier_.predict_proba(take(labeler._model.X, pool))
        order = np.argsort(-probabilities.max(axis=1))
        predicted = classes[probabilities.argmax(axis=1)][order]
        audit = Audit(pool[order], predicted, drawn, MAX_ERROR, 1, 1)
        codes = np.where(np.equal(labeler.labels_, None), -1, y)
        result = audit.accept(codes, codes < 0, MAX_ERROR, DELTA)
        n_failures += is_failure(result.rows, result.labels, y)
        labeler.label(drawn, [None] * N_AUDITED)
    return float(binomtest(n_failures, N_LEAKY, DELTA, "greater").pvalue)


def measure_set(folder: Path, name: str, n_audits: int, leaky: list[str]) -> list[Record]:
    X, y = load_sample(folder, name)
    if len(y) < MIN_ROWS:
        return []
    labelers = {
        "suggested": teach(Labeler(X, random_state=0), y, N_LABELS),
        "random": Labeler(X, at_random(y, N_LABELS, 0), random_state=0),
    }
    records = []
    for regime, labeler in labelers.items():
        record = {"set": name, "regime": regime, **measure_audits(labeler, y, n_audits)}
        n_failures = round(record["Failures"] * n_audits / 100)
        record["p"] = binomtest(n_failures, n_audits, DELTA, "greater").pvalue
        if name in leaky and regime == "suggested":
            record["p, trained on the audit"] = measure_leak(labeler, y)
        records.append(record)
    return records


def main() -> None:
    parser = suite_arguments(__doc__)
    parser.add_argument("--audits", type=int, default=500)
    parser.add_argument(
        "--leaky", nargs="*", default=["letter", "steel_faults", "ot_scenes"], metavar="SET"
    )
    parser.add_argument("--csv", type=Path, help="where to write each set's results")
    arguments = parser.parse_args()
    results = measure_sets(measure_set, arguments, arguments.audits, arguments.leaky)
    for regime in ("suggested", "random"):
        table = results.loc[regime]
        print_by_set(f"% of the unlabeled rows, and % of the audits; {regime} labels", table, 3)
        print(
            f"\nAccepted over hindsight: {table['Accepted'].sum() / table['Hindsight'].sum():.3f}"
        )
    if arguments.csv:
        results.round(4).to_csv(arguments.csv)


if __name__ == "__main__":
    main()
