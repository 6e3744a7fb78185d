"""From a fitted classifier to the csfm_model of src_c/api/api.h."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from csfm._native.api import Handle
from csfm._native.runtime import Context
from csfm.auto import AutoClassifier, Ensemble
from csfm.encoders import ColumnsEncoder, CountEncoder
from csfm.generative import GMM, HMM, LDA, GMMEnsemble, Sequences
from csfm.margin import EfficientMarginClassifier, MarginClassifier, TransductiveClassifier
from csfm.sfm import SFMClassifier, Voters

MARGIN_CLASSIFIERS = (EfficientMarginClassifier, MarginClassifier, TransductiveClassifier)


def make_handle(context: Context, classifier: Any) -> Handle:
    if not isinstance(classifier, (AutoClassifier, SFMClassifier, *MARGIN_CLASSIFIERS)):
        raise TypeError(
            "Native code can use AutoClassifier, SFMClassifier and the margin classifiers, "
            f"but not {type(classifier).__name__}."
        )
    check_is_fitted(classifier)
    if isinstance(classifier, AutoClassifier):
        return _of_auto(context, classifier)
    if isinstance(classifier, SFMClassifier):
        return _of_sfm(context, classifier)
    return _of_margin(context, classifier)


def _of_auto(context: Context, classifier: AutoClassifier) -> Handle:
    state = classifier._export_state()
    encoder, ensemble = state["encoder"], state["ensemble"]
    if not isinstance(ensemble, Ensemble):
        raise ValueError(
            "This AutoClassifier is from format version 1; fit it again for native code."
        )
    if state.get("sources") is not None or ensemble.weights.ndim > 1:
        raise ValueError("Native code cannot use guesses, or several labels a row.")
    handle = Handle(context, len(classifier.classes_), state.get("n_features_in_", 0))
    if isinstance(encoder, CountEncoder):
        handle.set_counts(*encoder.natives)
    elif isinstance(encoder, ColumnsEncoder) and encoder.is_numeric:
        handle.set_numbers(encoder.native)
    else:
        raise ValueError("Native code can use an AutoClassifier only if it was fitted on numbers.")
    handle.set_terms([term.native for term in ensemble.terms], ensemble)
    return handle


def _of_margin(context: Context, classifier: Any) -> Handle:
    if len(classifier.classes_) < 2:
        raise ValueError("Native code needs a classifier that knows two classes or more.")
    handle = Handle(context, len(classifier.classes_), classifier.n_features_in_)
    blank = classifier._blank_row_proba() if hasattr(classifier, "label_counts_") else None
    link = classifier.slope_, classifier.link_ == "softmax"
    handle.set_margin(classifier.functions_, classifier.idf_, *link, blank)
    return handle


def _of_sfm(context: Context, classifier: SFMClassifier) -> Handle:
    voters, shares = Voters.of(classifier), classifier.class_shares_
    if len(shares) < 2 or not isinstance(classifier.model_, GMM | LDA | HMM):
        raise ValueError("Native code needs two classes, and a GMMEnsemble, GMM, LDA or HMM.")
    if len(voters.models) == 1:
        return _of_voter(context, voters.models[0], voters.means[0], shares)
    pairs = zip(voters.models, voters.means, strict=True)
    parts = [_of_voter(context, model, u, np.full(2, 0.5)) for model, u in pairs]
    handle = Handle(context, len(shares), _n_columns(classifier.model_))
    handle.set_against_rest(parts, shares)
    return handle


def _n_columns(model: Any) -> int:
    return len(model.alphabet_) if isinstance(model, HMM) else int(model.n_features_in_)


def _of_voter(context: Context, model: Any, u: Any, class_shares: Any) -> Handle:
    """The model is set up on one empty row, which a native call replaces by its own."""
    handle = Handle(context, len(class_shares), _n_columns(model))
    if isinstance(model, LDA | HMM) and (choice := model._fixed_choice()).is_raw:
        handle.set_draws(choice.n_draws, choice.seed)
    if isinstance(model, HMM):
        letters = model.alphabet_
        alphabet = (letters.view(np.uint32) if letters.dtype.kind == "U" else letters).astype(int)
        source = model._source(context, Sequences(np.zeros(2, np.int64), np.zeros(0, np.int32)))
        handle.set_source(source, len(model.start_), u, class_shares, alphabet)
        return handle
    row = sp.csr_array((1, model.n_features_in_))
    if isinstance(model, LDA):
        handle.set_source(model._source(context, row), len(model.components_), u, class_shares)
    elif isinstance(model, GMMEnsemble):
        handle.set_ensemble(model._encode(context, row), u, class_shares)
    else:
        handle.set_mixture(
            model._encode(context, row), model._export_state()["mixture"], u, class_shares
        )
    return handle
