"""Training a small model on the probabilities of a large one."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline, make_pipeline

from csfm._base import Data, FitWarning, RandomState, draw_seed, warn
from csfm.distillation import _features as features
from csfm.distillation._lessons import Lesson, sample_rows, teach_sparse, teach_table
from csfm.distillation._network import train_network

MIN_ROWS = 20
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 2000
MAX_WEIGHTS, HIDDEN_WIDTHS = 400_000, (128, 64)  # in the first layer, to stay under 2 MB
LOW_AGREEMENT = 0.7


def distill(model: Any, X: Data, *, random_state: RandomState = 0) -> Pipeline:
    """Return a small model that predicts as ``model`` does, and runs without csfm.

    It is a Pipeline of scikit-learn's own parts, trained on the model's probabilities for the rows
    of X and for mixtures of them. It holds no row, and no run of letters or category that fewer
    than five rows share. A tenth of the rows are held out, to measure how well it agrees.

    Parameters
    ----------
    model : fitted classifier or Pipeline
        The teacher. It needs ``predict_proba``.
    X : table, sparse matrix, or list of texts or sequences
        Rows as the model takes them, labeled or not: the more, the closer the student comes. Past
        200,000 rows, or 20 million cells or characters, a random sample is used.
    random_state : int, RandomState or Generator, default=0
        Seeds the choice of rows and the training.

    Returns
    -------
    sklearn.pipeline.Pipeline
        It takes rows of the same form as X. If the teacher reads a column with a pretrained model,
        it takes that model's embeddings instead: as a matrix if that is the only column, and
        otherwise as a column of vectors. Its ``agreement_`` is the share of the ``n_held_out_``
        rows on which it predicts the teacher's class, and ``inputs_`` has each column's kind.

    See Also
    --------
    csfm.distillation.to_onnx : Converts the result to ONNX.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> import csfm
    >>> X, truth = make_moons(400, noise=0.06, random_state=0)
    >>> model = csfm.AutoClassifier(random_state=0).fit(X, np.where(np.arange(400) < 20, truth, -1))
    >>> csfm.distill(model, X).agreement_ > 0.95
    True
    """
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"distill takes a classifier with predict_proba, then X; got {model!r:.60}."
        )
    # A spawned stream, since the same seed may well have chosen which rows have labels.
    rng = np.random.default_rng(draw_seed(random_state)).spawn(1)[0]
    rows = sample_rows(X, rng)
    if (n_rows := rows.shape[0]) < MIN_ROWS:
        raise ValueError(f"distill needs at least {MIN_ROWS} rows, and X has {n_rows}.")
    n_held_out = min(round(HELD_OUT_SHARE * n_rows), MAX_HELD_OUT)
    lesson = (teach_sparse if sp.issparse(X) else teach_table)(model, X, rows, n_held_out, rng)

    is_multi_label = not np.allclose(lesson.probabilities.sum(axis=1), 1, atol=1e-3)
    network = train_network(
        lesson.features[n_held_out:],
        lesson.probabilities[n_held_out:],
        None if is_multi_label else model.classes_,
        _choose_hidden_widths(lesson),
        rng,
    )
    network.classes_ = model.classes_
    student = make_pipeline(*lesson.steps, network)
    answers = network.predict_proba(lesson.features[:n_held_out]), lesson.probabilities[:n_held_out]
    learned, taught = (p > 0.5 if is_multi_label else p.argmax(axis=1) for p in answers)
    student.agreement_ = float(np.mean(learned == taught))
    student.n_held_out_, student.inputs_ = n_held_out, lesson.inputs
    if student.agreement_ < LOW_AGREEMENT:
        warn(
            f"The distilled model agrees with its teacher on only {student.agreement_:.0%} of "
            f"{n_held_out:,} held-out rows. Give it more rows, which need no labels.",
            FitWarning,
        )
    return student


def _choose_hidden_widths(lesson: Lesson) -> tuple[int, ...]:
    """A second layer helps on plain columns, and not on terms or embeddings."""
    first = min(HIDDEN_WIDTHS[0], max(MAX_WEIGHTS // lesson.features.shape[1], 16))
    has_plain = any(kind in features.PLAIN_KINDS for kind in lesson.inputs.values())
    return (first, HIDDEN_WIDTHS[1]) if has_plain else (first,)
