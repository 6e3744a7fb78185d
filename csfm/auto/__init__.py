"""Views of the data, and their weighing."""

from csfm.auto._classifier import AutoClassifier
from csfm.auto._ensemble import Ensemble as Ensemble
from csfm.auto._learner import DISPUTED_BELOW as DISPUTED_BELOW
from csfm.auto._learner import Learner as Learner
from csfm.auto._sources import find_guess_columns as find_guess_columns

__all__ = ["AutoClassifier"]
