"""From a model that fit_generative or fit_sfm of csfm.h has made, to a fitted estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from csfm._base import UNLABELED, Plan
from csfm._native.risk import LOSSES, SAMPLERS
from csfm._native.sfm import copy_fit
from csfm.generative import GMM, HMM, LDA, GMMEnsemble, StandaloneModel
from csfm.sfm._classifier import SFMClassifier
from csfm.sfm._training import GibbsClassifier, Round


def from_native(address: int, classes: ArrayLike | None = None) -> SFMClassifier | StandaloneModel:
    """Return a copy of the model at this address. By default its classes are 0, 1 and so on."""
    parts = copy_fit(address)
    model = _unfitted_model(parts["settings"])
    if not isinstance(model, HMM):
        model.n_features_in_ = parts["n_columns"]
    model.n_iter_, model.converged_ = parts["outcome"]
    model._adopt(parts)
    fitted = model if parts["classifier"] is None else _classifier(model, parts, classes)
    fitted.peak_memory_ = parts["peak_memory"]
    return fitted


def _unfitted_model(settings: dict[str, Any]) -> StandaloneModel:
    kind = (GMMEnsemble, GMM, LDA, HMM)[settings["kind"]]
    sizes = tuple(settings["n_hidden"][: [*settings["n_hidden"], 0].index(0)])
    arguments = {name: settings[name] for name in ("max_iter", "tol")}
    if kind is LDA:
        arguments |= {name: settings[name] for name in ("topic_prior", "word_prior")}
        arguments["learn_word_prior"] = bool(settings["learn_word_prior"])
    size: Any = sizes if kind is GMMEnsemble else sizes[0]
    model: StandaloneModel = kind(size, random_state=settings["seed"], **arguments)
    return model


def _classifier(
    model: StandaloneModel, parts: dict[str, Any], classes: ArrayLike | None
) -> SFMClassifier:
    fit, n_classes = parts["classifier"], len(parts["classifier"]["label_counts"])
    classes = np.arange(n_classes) if classes is None else np.asarray(classes)
    if classes.shape != (n_classes,) or not np.array_equal(np.unique(classes), classes):
        raise ValueError(f"classes must name the model's {n_classes} classes, in sorted order.")
    settings = fit["settings"]
    settings |= {"loss": LOSSES[settings["loss"]], "sampler": SAMPLERS[settings["sampler"]]}
    classifier = SFMClassifier(
        _unfitted_model(parts["settings"]),
        class_prior=fit["class_shares"].copy() if fit["has_class_prior"] else None,
        random_state=parts["settings"]["seed"],
        **settings,
    )
    history = [
        Round.of(objective, diagnostics, settings["sampler"], fit["n_rows"])
        for objective, diagnostics in fit["history"]
    ]
    trained = GibbsClassifier(model, fit["u"], history, fit["mean_features"])
    plan = Plan("all rows", parts["peak_memory"], fit["n_rows"])
    classifier._set_trained([trained], fit["class_shares"], plan)
    classifier.classes_, classifier.transduction_ = classes, classes[fit["transduction"]]
    classifier.label_counts_ = np.array([fit["label_counts"], np.zeros(n_classes)])
    classifier.unlabeled_ = UNLABELED
    return classifier
