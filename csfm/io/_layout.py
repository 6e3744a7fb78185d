from csfm.datasets._layout import Layout, match_columns, read_new_rows, sparse_rows

__all__ = ["Layout", "match_columns", "read_new_rows", "sparse_rows"]
