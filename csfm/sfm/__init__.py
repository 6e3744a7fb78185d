"""Stochastic feature mapping: a PAC-Bayes classifier coupled to a generative model."""

from csfm.sfm._baselines import FisherScores, FreeEnergyScores, MAPClassifier
from csfm.sfm._classifier import SFMClassifier
from csfm.sfm._from_native import from_native
from csfm.sfm._objective import Objective as Objective
from csfm.sfm._voting import Voters as Voters
from csfm.sfm._voting import as_coef as as_coef

__all__ = ["FisherScores", "FreeEnergyScores", "MAPClassifier", "SFMClassifier", "from_native"]
