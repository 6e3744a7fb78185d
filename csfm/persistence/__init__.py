"""Model files: arrays and JSON in a zip archive, with no pickle."""

from csfm.persistence._archive import ModelFileError
from csfm.persistence._storage import load, save

__all__ = ["ModelFileError", "load", "save"]
