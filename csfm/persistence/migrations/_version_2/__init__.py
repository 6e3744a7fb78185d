"""From format version 2."""

from csfm.persistence.migrations._version_2 import auto, encoders, labeling, margin, sfm
from csfm.persistence.migrations._version_2.columns import then_add_profile

MIGRATIONS = (
    auto.MIGRATIONS | encoders.MIGRATIONS | labeling.MIGRATIONS | margin.MIGRATIONS | sfm.MIGRATIONS
)
MIGRATIONS |= {
    name: then_add_profile(MIGRATIONS.get(name)) for name in ("AutoClassifier", "TableEncoder")
}
