"""Model files: arrays and JSON in a zip archive, with no pickle."""

from csfm.persistence._archive import ModelFileError
from csfm.persistence._atomic import as_private_as, creation_mode, replacing
from csfm.persistence._storage import load, save

__all__ = ["ModelFileError", "as_private_as", "creation_mode", "load", "replacing", "save"]
