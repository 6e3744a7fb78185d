"""From a model that csfm.h's fit_margin made to the classifier that Python's fit would give."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from csfm._native.margin import read_trained
from csfm.margin._efficient import EfficientMarginClassifier
from csfm.margin._estimator import MarginEstimator
from csfm.margin._supervised import MarginClassifier
from csfm.margin._transductive import TransductiveClassifier


def from_native(trained: int, classes: ArrayLike | None) -> MarginEstimator:
    """Copy the csfm_trained_margin at this address."""
    fit, prior, label_counts, peak = read_trained(trained)
    n_classes = label_counts.shape[1]
    classes = np.arange(n_classes) if classes is None else np.array(classes)
    if classes.shape != (n_classes,) or np.any(classes[:-1] >= classes[1:]):
        raise ValueError(
            f"classes must name the {n_classes} codes in rising order; got {classes.tolist()}."
        )
    given: dict[str, Any] = fit.settings._asdict()
    given |= {"init": given["start"], "random_state": given["seed"], "class_prior": prior}
    model: MarginEstimator = TransductiveClassifier()
    if given["method"] == "efficient":
        model = EfficientMarginClassifier()
    elif given["method"] in ("svm", "psi"):
        model = MarginClassifier("psi" if given["method"] == "psi" else "hinge")
    model.set_params(**{name: given[name] for name in given.keys() & model.get_params().keys()})
    model._keep(fit)
    model.n_features_in_, model.peak_memory_ = fit.n_columns, peak
    model.classes_, model.label_counts_ = classes, label_counts
    model.unlabeled_ = None if np.any(classes == -1) else -1
    model.transduction_ = classes[fit.predicted]
    return model
