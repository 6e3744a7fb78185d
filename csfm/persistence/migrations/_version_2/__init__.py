"""From format version 2."""

from csfm.persistence.migrations._version_2 import auto, encoders, labeling, margin, sfm

MIGRATIONS = (
    auto.MIGRATIONS | encoders.MIGRATIONS | labeling.MIGRATIONS | margin.MIGRATIONS | sfm.MIGRATIONS
)
