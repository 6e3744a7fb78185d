"""Model files: arrays and JSON in a zip archive, with no pickle."""

from csfm.persistence._archive import ModelFileError
from csfm.persistence._atomic import as_private_as, creation_mode, replacing
from csfm.persistence._storage import load, save
from csfm.persistence._storage import write_model as write_model
from csfm.persistence.migrations._steps import class_named as class_named
from csfm.persistence.migrations._steps import migrate_pickle as migrate_pickle

__all__ = ["ModelFileError", "as_private_as", "creation_mode", "load", "replacing", "save"]
