"""Fitting a copy of the user's estimator to the part of the data that it may see."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from csfm._base import Array, Classifier, Indices, read_labels, warn
from csfm.certificates._constant import ConstantClassifier
from csfm.certificates._rows import Sample


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def final_input(estimator: Any, X: Any) -> Any:
    """Return X as a fitted estimator's final step receives it."""
    if not isinstance(estimator, Pipeline):
        return X
    for _, step in estimator.steps[:-1]:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return final_input(estimator[-1], X)


def read_sample(estimator: Any, X: Any, y: Any, unlabeled: Any) -> Sample:
    """Check the estimator, and read X and y as it would."""
    if not (
        isinstance(estimator, BaseEstimator)
        and hasattr(estimator, "predict")
        and get_tags(estimator).estimator_type in ("classifier", None)
    ):
        raise ValueError(
            "estimator must be an instance of a csfm or scikit-learn classifier, such as "
            f"csfm.SFMClassifier(); got {estimator!r}."
        )
    if any(isinstance(part, FrozenEstimator) for part in _parts(estimator)):
        message = "A FrozenEstimator is not refitted: the bound is void if it saw any of the rows."
        warn(message)
    classifier = _reader_of_labels(estimator)
    if isinstance(classifier, Classifier) and isinstance(unlabeled, str) and unlabeled == "auto":
        unlabeled = classifier.unlabeled
    return Sample.read(X, y, unlabeled, is_kernel=get_tags(estimator).input_tags.pairwise)


def fit_copy(
    estimator: Any, sample: Sample, training: Indices, unlabeled_rows: Indices, seed: int
) -> tuple[Any, Indices]:
    """Fit to the training rows with their labels and the other ones without.

    Return the model and its training rows, which keep the order that they have in X.
    """
    rows = np.union1d(training, unlabeled_rows)
    if len(unlabeled_rows):
        y = sample.y[rows]
        y[np.isin(rows, unlabeled_rows)] = sample.y[sample.unlabeled[0]]
    else:
        y = sample.labels(rows)
    model = _copy_for(estimator, sample, np.unique(sample.labels(training)), seed)
    try:
        model.fit(sample.features(rows, rows), y)
    except ValueError as error:
        error.add_note(f"This fit was given {len(training)} of the {len(sample.labeled)} labels.")
        raise
    return model, rows


def _copy_for(estimator: Any, sample: Sample, classes: Array, seed: int) -> Any:
    # Drawing the split again until it has every class would break the bound.
    if len(classes) == 1:
        return ConstantClassifier(sample.marker)
    model = clone(estimator)
    for part in _parts(model):
        if vars(part).get("random_state", seed) is None:
            part.random_state = seed
    classifier = _reader_of_labels(model)
    if isinstance(classifier, Classifier):
        classifier.unlabeled = sample.marker
        if classifier.class_prior is not None and len(classes) < len(sample.classes):
            classifier.class_prior = _shares_of(classes, sample, classifier.class_prior)
    return model


def _reader_of_labels(estimator: Any) -> Any:
    """The estimator that gets y unchanged, through pipelines and searches."""
    last = final_step(estimator)
    is_search = isinstance(last, GridSearchCV | RandomizedSearchCV)
    return _reader_of_labels(last.estimator) if is_search else last


def _shares_of(classes: Array, sample: Sample, class_prior: Any) -> list[float]:
    """Narrow the user's class shares to the classes that the model gets to see."""
    prior = read_labels(sample.y, len(sample.y), sample.marker, class_prior=class_prior).prior
    shares = np.asarray(prior)[np.isin(sample.classes, classes)]
    return [float(share) for share in shares / shares.sum()]


def _parts(estimator: Any) -> list[Any]:
    parts = [estimator, *estimator.get_params().values()]
    return [part for part in parts if isinstance(part, BaseEstimator)]
