"""The estimator that each --method stands for."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.pipeline import Pipeline, make_pipeline

from csfm._base import match_class, read_memory_limit, read_n_threads
from csfm.auto import AutoClassifier
from csfm.cli._class_flags import read_class_flags
from csfm.datasets import Dataset
from csfm.encoders import TableEncoder
from csfm.generative import HMM, LDA
from csfm.margin import EfficientMarginClassifier
from csfm.sfm import SFMClassifier


def choose_estimator(arguments: Namespace, data: Dataset) -> Any:
    """Return a classifier, or a pipeline that ends in one, which takes the file's X as it is."""
    # The readers have turned every marker of an unlabeled row into None.
    settings: dict[str, Any] = {"unlabeled": None, "random_state": arguments.seed}
    settings |= read_class_flags(arguments, list(data.labels.counts))
    # The kinds are those of the whole file, whichever of its rows a fit is given.
    reading: dict[str, Any] = {
        "column_kinds": {0: "sequence"} if isinstance(data.X, list) else data.kinds or None,
        "text_model": arguments.text_model or None,
        "image_model": arguments.image_model or None,
        "both_strands": arguments.both_strands,
    }
    if arguments.method == "auto":
        names = [name.strip() for name in getattr(arguments, "classes", ())]
        can_read_names = arguments.text_model and "prose" in data.kinds.values()
        if len(names) > 1 and can_read_names and not data.labels.separator:
            settings["class_names"] = [match_class(name, data.labels.counts) for name in names]
        return AutoClassifier(**reading, **settings, guesses=data.guesses or None)
    if data.guesses or data.labels.separator:
        raise ValueError("--guesses and --multi-label need --method auto.")
    encoder, X = TableEncoder(**reading), data.X
    if arguments.method == "margin":
        return make_pipeline(encoder, EfficientMarginClassifier(**settings))
    if isinstance(X, list) and not arguments.both_strands:
        return SFMClassifier(HMM(), **settings)
    if sp.issparse(X) and X.data.min(initial=0) >= 0 and not np.any(X.data % 1):
        return SFMClassifier(LDA(), **settings)
    return make_pipeline(encoder, SFMClassifier(**settings))


def steps_of(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator] if hasattr(estimator, "fit") else []
    return [inner for _, step in estimator.steps for inner in steps_of(step)]


def set_on_steps(estimator: Any, **settings: Any) -> Any:
    """Set each argument on the steps that have it."""
    for step in steps_of(estimator):
        step.set_params(**{key: settings[key] for key in settings.keys() & step.get_params()})
    return estimator


def check_resources(arguments: Namespace) -> None:
    read_n_threads(arguments.threads)
    read_memory_limit(arguments.memory_limit)


def apply_resources(estimator: Any, arguments: Namespace) -> None:
    limits = {"n_threads": arguments.threads, "memory_limit": arguments.memory_limit}
    set_on_steps(estimator, **limits, verbose=sys.stderr.isatty() and "name" not in arguments)
