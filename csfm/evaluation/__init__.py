"""Measuring a classifier when only some rows are labeled."""

from csfm.evaluation._curve import bound_curve
from csfm.evaluation._folds import LabeledKFold, out_of_fold_proba

__all__ = ["LabeledKFold", "bound_curve", "out_of_fold_proba"]
