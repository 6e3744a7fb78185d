import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.dtypes import StringDType

from csfm import DataWarning
from csfm._base.labels import read_batch_labels, read_labels


@pytest.mark.parametrize(
    ("y", "classes", "codes", "marker"),
    [
        ([0, -1, 2], [0, 2], [0, -1, 1], -1),
        ([-1, 1, 1], [-1, 1], [0, 1, 1], None),
        (["-1", "+1", "+1"], ["+1", "-1"], [1, 0, 0], None),
        ([-1, None, 3], [-1, 3], [0, -1, 1], None),
        ([-1, np.nan, 1], [-1, 1], [0, -1, 1], None),
        (["b", np.nan, "a"], ["a", "b"], [1, -1, 0], None),
        (["b", -1, "a"], ["a", "b"], [1, -1, 0], -1),
        (np.array(["b", "-1", "a"]), ["a", "b"], [1, -1, 0], -1),
        (np.array([b"b", b"-1", b"a"]), [b"a", b"b"], [1, -1, 0], -1),
        ([True, None, False], [False, True], [1, -1, 0], None),
        (np.array([True, False, False]), [False, True], [1, 0, 0], -1),
        (np.array([255, 0, 0], np.uint8), [0, 255], [1, 0, 0], -1),
        (pd.Series(["b", pd.NA, "a"], dtype="string"), ["a", "b"], [1, -1, 0], None),
        (pd.Series([5, pd.NA, 2], dtype="Int64"), [2, 5], [1, -1, 0], None),
        (pd.Series(["b", None, "a"], dtype="category"), ["a", "b"], [1, -1, 0], None),
    ],
)
def test_the_automatic_rule(y, classes, codes, marker):
    labels = read_labels(y, 3)
    assert labels.classes.tolist() == classes
    assert labels.codes.tolist() == codes
    assert labels.marker == marker


def test_a_named_marker():
    assert read_labels([-1, 0, 1, None], 4, unlabeled=0).codes.tolist() == [0, -1, 1, -1]
    assert read_labels(["?", "a", "b", pd.NA], 4, unlabeled="?").codes.tolist() == [-1, 0, 1, -1]
    assert read_labels([-1, 0, 1], 3, unlabeled=None).codes.tolist() == [0, 1, 2]


def test_suspicious_classes_warn():
    with pytest.warns(UserWarning, match="90% of the rows are -1"):
        read_labels([-1] * 9 + [1], 10)
    with pytest.warns(UserWarning, match="'nan' in y is taken as a class"):
        read_labels(np.array(["a", "b", np.nan]), 3)


def test_a_marker_that_was_probably_meant_warns():
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        read_labels([-1, np.nan, 1, 2], 4)
    with pytest.warns(UserWarning, match="not of the labels' type"):
        read_labels([0, 1, 2], 3, unlabeled="0")


def test_nullable_integers_stay_integers():
    assert read_labels(pd.Series([5, pd.NA, 2], dtype="Int64"), 3).classes.dtype.kind == "i"


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_prior_by_name(kind):
    labels = read_labels(["b", "a"], 2, class_prior=kind({"b": 0.25, "a": 0.75}))
    assert labels.prior.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        ([-1, -1, -1], {}, "no labeled row"),
        ([-1, 0, 0], {}, "one class only, 0.*unlabeled=None"),
        ([0, 1], {}, "3 rows but y has 2"),
        ([0.5, 1, 2], {}, "continuous"),
        ([0, 1, np.inf], {}, "infinity"),
        ([0, "a", 1], {}, "mix text"),
        ([0, 1, 1], {"sample_weight": [1, -1, 1]}, "not negative"),
        ([0, 1, 1], {"sample_weight": [1, np.nan, 1]}, "finite"),
        ([0, 1, 1], {"sample_weight": [0, 1, 1]}, "zero on every labeled row of class 0"),
        ([0, 1, 1], {"class_prior": [0.5, 0.6]}, "adding up to 1"),
        ([0, 1, 1], {"class_prior": "balanced"}, "one share"),
        ([0, 1, 1], {"class_prior": {0: 1}}, "the classes are"),
    ],
)
def test_errors_name_the_cause(y, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, 3, **arguments)


@pytest.mark.parametrize(
    ("y", "classes", "codes"),
    [
        (np.array(["b", "-1", "a"], StringDType()), ["a", "b"], [1, -1, 0]),
        (np.array(["b", None, "a"], StringDType(na_object=None)), ["a", "b"], [1, -1, 0]),
        (np.array(["b", np.nan, "a"], StringDType(na_object=np.nan)), ["a", "b"], [1, -1, 0]),
        (np.array(["b", pd.NA, "a"], StringDType(na_object=pd.NA)), ["a", "b"], [1, -1, 0]),
        (np.array(["b", "gap", "a"], StringDType(na_object="gap")), ["a", "b"], [1, -1, 0]),
        (np.ma.array([5, 7, 2], mask=[0, 1, 0]), [2, 5], [1, -1, 0]),
        (np.ma.array(["b", "b", "a"], mask=[0, 1, 0]), ["a", "b"], [1, -1, 0]),
        (np.ma.array([1.0, 0.5, 0.0], mask=[0, 1, 0]), [0, 1], [1, -1, 0]),
        (np.ma.array([5, -1, 2]), [2, 5], [1, -1, 0]),
        (np.array(["b", np.ma.masked, "a"], object), ["a", "b"], [1, -1, 0]),
    ],
)
def test_numpys_other_ways_to_leave_a_label_out(y, classes, codes):
    labels = read_labels(y, 3)
    assert (labels.classes.tolist(), labels.codes.tolist()) == (classes, codes)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([-1, 0, 1] * 4, "-1 is taken to mean unlabeled, in 4 of 12 rows"),
        (["-1", "0", "+1"] * 3, "-1 is taken to mean unlabeled"),
        ([-2.0, 0, 1, 2] + [-1] * 9, "-1 is taken to mean unlabeled"),
        (np.array(["a", "b", "-1"], "U1"), "cut to one letter. Pass unlabeled='-'"),
        (np.array(["a", "b", "-1"], "S1"), "cut to one letter. Pass unlabeled=b'-'"),
        (np.array([0, 1, -1]).astype(np.uint8), "unsigned integer. Pass unlabeled=255"),
        (np.array([0, 1, -1]).astype(np.uint16).astype(float), "Pass unlabeled=65535"),
        (np.array([0, 1, -1]).astype(np.uint64), "unsigned integer"),
        ([0, 1, -(2**63)], "NaN as an integer"),
    ],
)
def test_a_doubtful_marker_warns_until_it_is_named(y, message):
    with pytest.warns(DataWarning, match=message):
        read_labels(y, len(y))
    with warnings.catch_warnings(action="error"):
        read_labels(y, len(y), unlabeled=None)


@pytest.mark.parametrize(
    "y", [[0, 1, -1, -1], [0, 1, 2, -1], [0, 255], list(range(256)), ["+", "-", "."], [-2, 0, 2]]
)
def test_ordinary_labels_do_not_warn(y):
    with warnings.catch_warnings(action="error"):
        read_labels(y, len(y))


@pytest.mark.parametrize("y", [[1] * 4 + [-1] * 11, [1, 1, 1, -1], [-1, 0, np.nan]])
def test_minus_one_is_a_class_only_with_a_warning(y):
    with pytest.warns(DataWarning, match="taken as (a class|classes)"):
        assert -1 in read_labels(y, len(y)).classes


def test_nulls_in_an_arrow_dictionary_are_unlabeled():
    y = pa.chunked_array([pa.array(["b", None, "a"]).dictionary_encode()])
    assert read_labels(y, 3).codes.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("y", "known", "classes", "codes"),
    [
        (None, [0, 1], [0, 1], [-1, -1]),
        ([-1, 1], [0, 1], [0, 1], [-1, 1]),
        ([-1, 1], [-1, 1], [-1, 1], [0, 1]),
        ([np.nan, 1.0], [0, 1], [0, 1], [-1, 1]),
        ([3, 1], [1, 5], [1, 3, 5], [1, 0]),
        (["apple", None], ["b", "c"], ["apple", "b", "c"], [0, -1]),
        ([-1, -1], ["b", "c"], ["b", "c"], [-1, -1]),
        ([-1, 2], [], [2], [-1, 0]),
    ],
)
def test_a_batch_is_read_beside_the_known_classes(y, known, classes, codes):
    with warnings.catch_warnings(action="error"):
        labels = read_batch_labels(y, 2, known=np.array(known))
    assert (labels.classes.tolist(), labels.codes.tolist()) == (classes, codes)


def test_a_batch_may_not_change_the_type_of_the_labels():
    with pytest.raises(ValueError, match="mix text with other values"):
        read_batch_labels(["0", "a"], 2, known=np.array([0, 1]))
