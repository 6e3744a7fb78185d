from csfm.datasets._columns import (
    IN_SECONDS,
    NUMBER,
    ROLES,
    TEXT,
    Feature,
    find_column,
    read_features,
)

__all__ = ["IN_SECONDS", "NUMBER", "ROLES", "TEXT", "Feature", "find_column", "read_features"]
