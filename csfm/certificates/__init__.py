"""Bounds on a classifier's error that hold with a stated probability."""

from csfm.certificates._certificate import BoundMethod as BoundMethod
from csfm.certificates._certificate import Certificate
from csfm.certificates._fitting import final_step as final_step
from csfm.certificates._fitting import fit_copy as fit_copy
from csfm.certificates._fitting import read_sample as read_sample
from csfm.certificates._methods import certify
from csfm.certificates._rows import Sample as Sample
from csfm.certificates._theorems import (
    decompose_risk,
    explicit_bound,
    kl_bound,
    semi_supervised_bound,
)
from csfm.stats import binomial_bound, hypergeometric_bound, kl_inverse

__all__ = [
    "Certificate",
    "binomial_bound",
    "certify",
    "decompose_risk",
    "explicit_bound",
    "hypergeometric_bound",
    "kl_bound",
    "kl_inverse",
    "semi_supervised_bound",
]
