"""A small model of scikit-learn's parts that stands in for a classifier, and its ONNX form."""

from csfm.distillation._distill import distill
from csfm.distillation._features import as_pandas_times
from csfm.distillation._lessons import count_usable_rows
from csfm.distillation._onnx import check_converter, to_onnx

__all__ = ["as_pandas_times", "check_converter", "count_usable_rows", "distill", "to_onnx"]
