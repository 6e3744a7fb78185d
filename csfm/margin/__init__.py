"""Large-margin classifiers: supervised, transductive and efficient semisupervised."""

from csfm.margin._efficient import EfficientMarginClassifier
from csfm.margin._path import margin_path
from csfm.margin._supervised import MarginClassifier
from csfm.margin._trained import from_native as from_native
from csfm.margin._transductive import TransductiveClassifier

__all__ = ["EfficientMarginClassifier", "MarginClassifier", "TransductiveClassifier", "margin_path"]
