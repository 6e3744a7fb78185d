"""Converting a distilled model to ONNX, through skl2onnx."""

import json
from copy import copy
from importlib import import_module
from itertools import dropwhile
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from csfm.distillation._features import TEXT_KINDS, folding_table, name_column

OPSETS = {"": 17, "ai.onnx.ml": 3}
OUTPUTS = ("label", "probabilities")


def check_converter() -> None:
    try:
        import_module("skl2onnx")
    except ImportError as error:
        raise ValueError(
            f'ONNX needs csfm\'s extra `onnx`: pip install skl2onnx "scikit-learn<1.10" ({error}).'
        ) from error


def to_onnx(student: Pipeline) -> bytes:
    """Return a distilled model as the contents of an ONNX file, for onnxruntime.

    The model has an input of shape (n_rows, 1) for each column, under the column's name. Numbers
    are float32 with NaN for a missing cell, and dates and durations are such numbers, in seconds.
    Categories and texts are strings, with "" for a missing cell. A model of a matrix has the one
    input "X", and a model of a list has "text". The outputs are "label" and "probabilities".

    Parameters
    ----------
    student : Pipeline
        From ``csfm.distill``.

    Returns
    -------
    bytes
        Its metadata has the "classes", the "inputs" with their kinds, and the "agreement", as JSON.
    """
    check_converter()
    from onnx.helper import make_tensor_value_info
    from skl2onnx import convert_sklearn

    if not hasattr(student, "inputs_"):
        raise TypeError(f"to_onnx takes the result of csfm.distill; got {student!r:.60}.")
    first, *middle, network = dropwhile(lambda step: isinstance(step, FunctionTransformer), student)
    inputs, first = _declare_inputs(first, student.inputs_)
    n_classes, network = len(network.classes_), copy(network)
    is_multi_label = network.out_activation_ == "logistic" and network.n_outputs_ > 1
    if is_multi_label:  # skl2onnx would take two labels for the two classes of one.
        network.classes_ = np.arange(3)
    model = convert_sklearn(
        make_pipeline(first, *middle, network),
        "csfm",
        inputs,
        target_opset=OPSETS,
        options={id(network): {"zipmap": False}},
        custom_conversion_functions={
            FunctionTransformer: _convert_call,
            CountVectorizer: _convert_counter,
        },
        custom_shape_calculators={FunctionTransformer: _keep_shape},
    )
    _name_inputs_and_outputs(model.graph, [name for name, _ in inputs])
    # skl2onnx expects one text at a time.
    for output, is_matrix in zip(model.graph.output, (is_multi_label, True), strict=True):
        shape, kind = [None, n_classes] if is_matrix else [None], output.type.tensor_type.elem_type
        output.CopyFrom(make_tensor_value_info(output.name, kind, shape))
    notes = {
        "classes": student.classes_.tolist(),
        "inputs": student.inputs_,
        "agreement": student.agreement_,
    }
    for key, value in notes.items():
        model.metadata_props.add(key=key, value=json.dumps(value, default=str))
    return bytes(model.SerializeToString())


def _declare_inputs(first: Any, kinds: dict[str, str]) -> tuple[list[tuple[str, Any]], Any]:
    """Return the inputs, and a first step that counts their columns from end to end."""
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    is_named = hasattr(first, "feature_names_in_")
    if not is_named and "X" in kinds:
        return [("X", FloatTensorType([None, first.n_features_in_]))], first
    inputs: list[tuple[str, Any]] = []
    parts, n_columns = [], 0
    for part, steps, keys in first.transformers:
        start = n_columns
        for key in keys if isinstance(keys, list) else [keys]:
            name = name_column(first, key)
            width = steps[-1].n_features_in_ if kinds[name] == "vector" else 1
            is_text = kinds[name] in (*TEXT_KINDS, "category")
            inputs.append((name, (StringTensorType if is_text else FloatTensorType)([None, width])))
            n_columns += width
        parts.append((part, steps, list(range(start, n_columns))))
    first = copy(first)
    first.transformers_ = parts
    return inputs, first


def _name_inputs_and_outputs(graph: Any, columns: list[str]) -> None:
    """skl2onnx makes identifiers of the names. Every other tensor gets a number, so none clash."""
    outputs = [f"predicted_{name}" if name in columns else name for name in OUTPUTS]
    ends = [*graph.input, *graph.output]
    names = dict(zip((end.name for end in ends), columns + outputs, strict=True))

    def rename(name: str) -> str:
        return name and names.setdefault(name, f"csfm/{len(names)}")

    for tensor in [*ends, *graph.initializer, *graph.value_info]:
        tensor.name = rename(tensor.name)
    for node in graph.node:
        node.input[:], node.output[:] = (
            list(map(rename, node.input)),
            list(map(rename, node.output)),
        )


def _keep_shape(operator: Any) -> None:
    given = operator.inputs[0].type
    operator.outputs[0].type = type(given)(given.shape)


def _convert_call(scope: Any, operator: Any, container: Any) -> None:
    """All but the square root only bring cells to the type that ONNX is given in any case."""
    node = "Sqrt" if operator.raw_operator.func is np.sqrt else "Identity"
    container.add_node(node, operator.input_full_names, operator.output_full_names)


def _convert_counter(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's own converter lowers the case by the locale, which slim images do not have."""
    from onnx import TensorProto

    counter = operator.raw_operator
    terms = sorted(counter.vocabulary_, key=len)
    codes = {sign: ord(sign) for term in terms for sign in term}
    codes |= {chr(code): ord(sign) for code, sign in folding_table().items() if sign in codes}
    shortest, longest = counter.ngram_range
    lengths = np.array(list(map(len, terms)))
    shape, flat, signs, numbers = map(
        scope.get_unique_variable_name, ("shape", "flat", "signs", "codes")
    )
    container.add_initializer(shape, TensorProto.INT64, [1], [-1])
    container.add_node("Reshape", [*operator.input_full_names, shape], [flat])
    # With marks at the ends, a batch of empty texts still has a column.
    tokens = {"separators": [""], "mincharnum": 1, "mark": 1, "pad_value": "padding"}
    container.add_node("Tokenizer", [flat], [signs], op_domain="com.microsoft", **tokens)
    mapping = {
        "keys_strings": list(codes),
        "values_int64s": list(codes.values()),
        "default_int64": -1,
    }
    container.add_node(
        "LabelEncoder", [signs], [numbers], op_domain="ai.onnx.ml", op_version=2, **mapping
    )
    container.add_node(
        "TfIdfVectorizer",
        [numbers],
        operator.output_full_names,
        op_version=9,
        mode="TF",
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=0,
        pool_int64s=[ord(sign) for term in terms for sign in term],
        ngram_counts=[int(lengths[lengths < n].sum()) for n in range(1, longest + 1)],
        ngram_indexes=[counter.vocabulary_[term] for term in terms],
    )
