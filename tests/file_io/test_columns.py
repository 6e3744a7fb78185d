import math

import hypothesis.strategies as st
import numpy as np
import pytest
from hypothesis import given

from csfm.io._cells import Cells
from csfm.io._numerals import parse_number
from csfm.io._source import text_column

N_ROWS = 30
UNCLEAR = "dates in an unclear format"
SHUFFLED = np.random.default_rng(0).permutation(N_ROWS).tolist()


def table(cells, name="it", delimiter=";"):
    rows = [(name, "other", "class")]
    rows += [(str(cell), str(row % 3), "ab"[row % 2]) for row, cell in enumerate(cells)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("income", [n * n + 1000 for n in SHUFFLED], "number"),
        ("heat index", [n + 0.5 for n in SHUFFLED], "number"),
        ("index", [n + 0.5 for n in SHUFFLED], "number"),
        ("acid", [n * n for n in SHUFFLED], "number"),
        ("mark", ["x", ""] * 15, "text"),
        ("zip", ["01234", "90210"] * 15, "text"),
        ("name", [f"P{n}" for n in SHUFFLED], "an identifier"),
        ("case", SHUFFLED, "an identifier"),
        ("case", range(5, 95, 3), "an identifier"),
        ("case", [f"{n * 7:05}" for n in SHUFFLED], "an identifier"),
        ("card", [10**19 + n * n for n in SHUFFLED], "an identifier"),
        ("patientId", [n * n for n in SHUFFLED[:25] + SHUFFLED[:5]], "an identifier"),
        ("seen", ["2024-01-31", "31.01.2024", "31 Jan 2024"] * 10, "date"),
        ("seen", ["01/02/2024", "03/02/2024"] * 15, UNCLEAR),
        ("seen", ["01/02/2024", "13/02/2024"] * 15, "date"),
        ("took", ["1:30:00", "0:02:10"] * 15, "duration"),
        ("note", [f"parcel {n} came too late" for n in SHUFFLED], "prose"),
        ("dna", ["ACGTACGTACGT" + "A" * n for n in SHUFFLED], "sequence"),
        ("unit", ["kg"] * N_ROWS, "the same in every row"),
        ("note", ["", "NA"] * 15, "empty"),
    ],
)
def test_what_a_column_is_taken_for(read, name, cells, role):
    data = read(table(cells, name))
    assert ({f.name: f.role for f in data.layout.features} | data.left_out)[name] == role


def test_flags_overrule_the_choice(read):
    assert read(table(SHUFFLED), number=["IT"]).X["it"].tolist() == SHUFFLED
    assert read(table(["1", "2.0", "many"]), text=["it"]).X["it"].tolist() == ["1", "2", "many"]
    assert read(table([1, 2, 2]), ignore=["it"]).left_out == {"it": "named by --ignore"}
    with pytest.raises(ValueError, match=r"'othre', which the file lacks. The closest is 'other'"):
        read(table([1, 2]), ignore=["othre"])
    with pytest.raises(ValueError, match="No column is left"):
        read(table([1, 2]), ignore=["it", "other"])


@pytest.mark.parametrize("stray", ["high", "#1!", "inf", "1e999", "(3)", "<5", "1_0", "2,5", "0x1"])
def test_a_stray_in_a_column_of_numbers_is_reported_with_its_line(read, stray):
    text = table([1.5, 2.5, stray, 4.5, "?", "NA"])
    with pytest.raises(ValueError, match=r"Column 'it' holds numbers.* line 4 has .*--missing"):
        read(text)
    np.testing.assert_array_equal(
        read(text, missing=[stray]).X["it"], [1.5, 2.5, np.nan, 4.5, np.nan, np.nan]
    )


@pytest.mark.parametrize("errors", [["#DIV/0!"], ["#REF!", "#WERT!", "#VALUE!", "#DIV/0!"] * 3])
def test_a_spreadsheets_errors_are_missing_numbers(read, errors):
    data = read(table([1.5, *errors, 2.5]), warns="errors such as #.* in line 3")
    np.testing.assert_array_equal(data.X["it"], [1.5, *[np.nan] * len(errors), 2.5])


def test_full_width_numbers(read):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
    cells = [text.translate(wide) for text in ("-1.5", "1,200.5", "50%", "+7")]
    assert read(table(cells)).X["it"].tolist() == [-1.5, 1200.5, 0.5, 7]
    assert math.isnan(parse_number("5\N{SUPERSCRIPT TWO}", "."))


def test_a_common_word_does_not_turn_numbers_into_categories(read):
    with pytest.raises(ValueError, match="line 2 has 'low', and 19 more"):
        read(table(["low"] * 20 + [0.5, 0.7, 1.1]))
    read(table(["low", "high", "mid", "low", 3]), warns="categories, numbers such as 3 included")


def test_units_and_a_likelier_target_are_pointed_out(read):
    read(table(["5 mg", "7.5 mg", "5 mg"]), warns="has units, as in '5 mg'")
    text = table(["x", "y"] * 2 + [""] * 6)
    read(text, warns="'it' is mostly empty and looks like labels")
    assert read(text, target="it").labels.counts == {"x": 2, "y": 2}


def test_currencies_are_not_mixed(read):
    with pytest.raises(ValueError, match=r"mixes \$ and €"):
        read(table(["$5", "€7", "$9"]))


def test_a_mark_that_may_be_either_needs_the_flag(read):
    for cells in (["1,234", "5,678"], ["1.234", "5.678"]):
        with pytest.raises(ValueError, match="--decimal"):
            read(table(cells))
    assert read(table(["1,234", "5,678"]), decimal=",").X["it"].tolist() == [1.234, 5.678]
    assert read(table(["1,234", "5,678"]), decimal=".").X["it"].tolist() == [1234, 5678]
    assert read(table(["1,234", "0,678"])).X["it"].tolist() == [1.234, 0.678]
    assert read(table(["1.234", "5.678"], delimiter=",")).X["it"].tolist() == [1.234, 5.678]


def test_case_tells_only_short_categories_apart(read):
    found = read(table(["Male", " male", "MALE.", "AA", "Aa", "?"]), text=["it"]).X["it"].tolist()
    assert found == ["male", "male", "male", "AA", "Aa", ""]


def test_too_many_categories_are_refused(read):
    with pytest.raises(ValueError, match="100,001 categories; the limit is 100,000"):
        read(table(range(100_001)), text=["it"])


@given(st.floats(-1e15, 1e15), st.sampled_from(["", ".3f", ",.2f", "e", "+.0f"]), st.booleans())
def test_numbers_agree_with_python_in_either_convention(value, style, is_european):
    text = format(value, style)
    expected, decimal = float(text.replace(",", "")), "," if is_european else "."
    text = text.translate(str.maketrans(".,", ",.")) if is_european else text
    assert parse_number(text, decimal) == expected
    assert Cells(text_column([text])).numbers(decimal).tolist() == [expected]


@pytest.mark.parametrize("text", ["", ".", "-", "1,23", "0,123", "1.2.3", "1 2", "e5", "1e", "--1"])
def test_what_is_not_a_number(text):
    assert math.isnan(parse_number(text, "."))
