from csfm.datasets._reader import TableReader

__all__ = ["TableReader"]
