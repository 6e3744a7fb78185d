"""Stochastic feature mapping: a PAC-Bayes classifier coupled to a generative model."""

from csfm.sfm._baselines import FisherScores, FreeEnergyScores, MAPClassifier
from csfm.sfm._classifier import SFMClassifier
from csfm.sfm._from_native import from_native

__all__ = ["FisherScores", "FreeEnergyScores", "MAPClassifier", "SFMClassifier", "from_native"]
