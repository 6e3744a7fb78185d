"""Two kinds of labeling project on texts: screening a review, and meeting many classes.

Screening starts from one relevant and one other abstract, and reads ten at a time in the order of a
ranking. WSS@95 is the share of the reading that is saved, against a random order, on the way to 95%
of the relevant ones. ASReview runs its default model in the same loop.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from bench.accuracy.projects import frames
from bench.accuracy.suite import Record
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier, Find, Labeler

BATCH_ROWS, RECALL = 10, 0.95
INTENT_SETS = ("atis", "banking50_oos", "hwu64", "trec50")

Ranker = Callable[[list[int]], np.ndarray]  # from the rows that were read to the next ones


def by_csfm(X: pd.DataFrame, is_relevant: np.ndarray, seed: int, model: str | None) -> Ranker:
    settings = AutoClassifier(text_model=model)
    labeler = Labeler(X, classifier=settings, goal=Find(1, recall=None), random_state=seed)

    def choose(read: list[int]) -> np.ndarray:
        labeler.label(read[-BATCH_ROWS:], is_relevant[read[-BATCH_ROWS:]])
        return labeler.suggest(BATCH_ROWS)

    return choose


def by_asreview(X: pd.DataFrame, is_relevant: np.ndarray) -> Ranker:
    from asreview.learner import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    features = cycle.transform(pd.DataFrame({"title": "", "abstract": X["text"].fillna("")}))

    def choose(read: list[int]) -> np.ndarray:
        unread = np.setdiff1d(np.arange(len(X)), read)
        return unread[
            cycle.fit(features[read], is_relevant[read]).rank(features[unread])[:BATCH_ROWS]
        ]

    return choose


def work_saved(choose: Ranker, is_relevant: np.ndarray, seed: int) -> float:
    rng, wanted = np.random.default_rng(seed), RECALL * is_relevant.sum()
    read = [rng.choice(np.flatnonzero(is_relevant == answer)) for answer in (1, 0)]
    while is_relevant[read].sum() < wanted:
        read += choose(read).tolist()
    n_needed = np.argmax(np.cumsum(is_relevant[read]) >= wanted) + 1
    return float(100 * (RECALL - n_needed / len(is_relevant)))


def reviews(data: Path, seeds: range, model: str | None) -> Iterator[Record]:
    for name, X, truth in frames(data / "screening"):
        is_relevant = (truth == "1").astype(int)
        peer = by_asreview(X, is_relevant)
        for seed in seeds:
            ours = work_saved(by_csfm(X, is_relevant, seed, model), is_relevant, seed)
            yield {"set": name, "csfm": ours, "ASReview": work_saved(peer, is_relevant, seed)}


def intents(data: Path, seeds: range, model: str | None) -> Iterator[Record]:
    """300 suggested labels from none. The class "oos" is everything else."""
    for name, X, truth in frames(data / "intents"):
        for seed in seeds if name in INTENT_SETS else ():
            settings = AutoClassifier(text_model=model)
            labeler = Labeler(X, classifier=settings, random_state=seed)
            is_asked = np.full(len(X), False)
            for _ in range(15):
                is_asked[rows := labeler.suggest(20)] = True
                labeler.label(rows, truth[rows])
            predicted = labeler.classifier_.transduction_
            yield {"set": name, "Error": 100 * np.mean(predicted != truth)}
            yield {"set": name, "Classes met": 100 * len(set(truth[is_asked])) / len(set(truth))}
            if "oos" in truth:
                score = f1_score(truth[~is_asked] == "oos", predicted[~is_asked] == "oos")
                yield {"set": name, "F1 of everything else": 100 * score}


def main() -> None:
    measures = {measure.__name__: measure for measure in (reviews, intents)}
    parser = command_line(__doc__)
    parser.add_argument("--measures", nargs="+", default=list(measures), choices=measures)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--text-model")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.measures:
        records = measures[name](arguments.data, range(arguments.draws), arguments.text_model)
        table = pd.DataFrame(records).groupby("set").mean()
        save_results(f"screening_{name}{'_pretrained' if arguments.text_model else ''}", table)
        print_table(name, ["Set", *table], [*table.itertuples(), ["Mean", *table.mean()]])


if __name__ == "__main__":
    main()
