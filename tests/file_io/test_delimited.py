import csv
import gzip
import io

import hypothesis.strategies as st
import pandas as pd
import pytest
from hypothesis import given

from csfm.datasets._dataset import read_dataset
from csfm.io._options import Options
from csfm.io.readers._delimited import read_delimited

CLEAN = (
    "size,town,count,class\n"
    "1.5,Orléans,1200,yes\n"
    "-2.25,New York,35,no\n"
    "3000.5,Orléans,7,\n"
    "0.5,New York,8,yes\n"
)
X = {
    "size": [1.5, -2.25, 3000.5, 0.5],
    "town": ["orléans", "new york", "orléans", "new york"],
    "count": [1200, 35, 7, 8],
}
Y = ["yes", "no", None, "yes"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("3000", "3.000").replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("3000", "3\xa0000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "separator line": "sep=;\n" + EUROPEAN,
    "byte-order mark": "\ufeff" + QUOTED,
    "copied from a chat": f"```csv\n{CLEAN}```\n",
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("no\n", "no\n\n  \n,,,\n") + ",,,\n\n",
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": QUOTED.replace(",", ", "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "combining accent": CLEAN.replace("é", "e\u0301", 1),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponent": CLEAN.replace("1200", "1.2E3"),
    "currency": CLEAN.replace("1200", "$1200").replace(",35", ",$35"),
    "percent": CLEAN.replace("1.5", "150%"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_files_as_people_save_them_read_like_a_clean_one(read, text):
    data = read(text)
    assert data.X.to_dict("list") == X
    assert data.labels.y.tolist() == Y


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Survey, 2024\n\n" + CLEAN, 3),
        ("Survey,,,\n" + CLEAN, 2),
        ("Exported,2024\nBy,Ann\n" + CLEAN, 3),
        ("Place,,Result,\n" + CLEAN, 2),
        ("Survey, first wave\nBy Ann, Bob\n" + EUROPEAN, 3),
    ],
)
def test_a_title_is_skipped_and_rows_keep_their_line_numbers(read, text, place):
    data = read(text, warns=f"header is taken to be line {place}")
    assert data.X.to_dict("list") == X
    assert data.rows.lines.tolist() == [place + row for row in (1, 2, 3, 4)]
    assert read(text, header_row=place).X.to_dict("list") == X


def test_gzip_and_named_encodings(read):
    assert read(gzip.compress(CLEAN.encode()), "ROWS.CSV.GZ").X.to_dict("list") == X
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(ValueError, match=r"not UTF-8 text.*--encoding"):
            read(CLEAN.encode(encoding))
        assert read(CLEAN.encode(encoding), encoding=encoding).X.to_dict("list") == X


def test_a_line_may_end_before_its_label(read):
    data = read(CLEAN.replace("7,", "7"), warns="first is line 4")
    assert data.labels.y.tolist() == Y


def test_a_file_without_a_header_must_say_so(read):
    rows = CLEAN.partition("\n")[2]
    with pytest.raises(ValueError, match="--no-header"):
        read(rows)
    with pytest.raises(ValueError, match="--no-header"):
        read("a,x,yes\nb,x,no\na,y,yes\n")
    data = read(rows, no_header=True, ignore=["2"])
    assert data.X.to_dict("list") == {"column 1": X["size"], "column 3": X["count"]}


@pytest.mark.parametrize(
    ("header", "options"),
    [("400,410,class", {}), ("0,1,2", {}), ("400,410,oil", {"header_row": 1})],
)
def test_numbers_can_be_column_names(read, header, options):
    data = read(f"{header}\n5,6,a\n7,9,b\n", **options)
    assert data.X.to_numpy().tolist() == [[5, 6], [7, 9]]


@pytest.mark.parametrize(
    ("rows", "warning"),
    [
        ("3000.25,Total,1250,\n", "Line 6 is taken to be a row of totals"),
        ("TOTAL:,,9,\n", "Line 6 is taken"),
        (",Summe\n", "Line 6 is taken"),
        (",Sum,1250,\n\n,Average,312.5,\n", "Line [68] is taken"),
    ],
)
def test_totals_are_skipped(read, rows, warning):
    assert read(CLEAN + rows, warns=warning).X.to_dict("list") == X


def test_a_category_named_total_is_kept(read):
    row = "4.5,Total,9,no\n"
    assert len(read(CLEAN + row, warns="Line 6 looks like a row of totals").X) == 5
    assert len(read(CLEAN.replace("no\n", "no\n" + row) + row).X) == 6
    many = CLEAN + CLEAN.partition("\n")[2] * 30
    assert len(read(many + row, warns="is read as data").X) == 125
    assert len(read(many + "750.06,Average,312.5,\n", warns="is skipped").X) == 124


@pytest.mark.parametrize("last", ["average,3,", "average,3.01,x"])
def test_a_last_row_rated_average_is_data(read, last):
    text = "rating,stars,class\n" + "good,4,x\npoor,2,y\nfair,3.03,x\n" * 50
    assert len(read(text + last, warns="is read as data").X) == 151


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("size,town,count,class\n(cm),,kg,", ["size", "town", "count", "class"]),
        ("size,town,count,class\ncm,,,", ["size", "town", "count", "class"]),
        ("Place,,,class\nsize,town,count,", ["size", "town", "count", "class"]),
        ("in,,out,class\nsize,town,size,", ["in size", "in town", "out size", "class"]),
        ("in,in,out,out\nsize,town,size,class", ["in size", "in town", "out size", "out class"]),
    ],
)
def test_a_header_of_two_rows(read, header, names):
    data = read(header + "\n" + CLEAN.partition("\n")[2], warns="two rows")
    assert data.source.header == names
    assert data.X.to_numpy().T.tolist() == list(X.values())


def test_a_stray_in_the_first_row_is_not_taken_for_units(read):
    with pytest.raises(ValueError, match="line 2 has 'lost'"):
        read("x,name,class\nlost,Ann,\n1.5,Bob,a\n2.5,Bob,b\n")
    with pytest.raises(ValueError, match="--no-header"):
        read("1.5,2.5,7,\n3.5,4.5,7,a\n5.5,6.5,8,b\n")


FRAME = pd.read_csv(io.StringIO(CLEAN))
ALIGNED = {
    "right": FRAME.fillna("?").to_string(index=False),
    "blank label": FRAME.fillna("").to_string(index=False),
    "index": FRAME.to_string(),
    "left": "".join(f"{a:9}{b:10}{c:7}{d}\n" for a, b, c, d in csv.reader(CLEAN.splitlines())),
    "rule": FRAME.to_string(index=False).replace("\n", "\n------- ---- ---\n", 1),
    "quoted": FRAME.to_csv(sep=" ", index=False, na_rep="NA"),
    "R": FRAME.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "NumPy": "# " + FRAME.to_csv(sep=" ", index=False, na_rep="nan"),
    "decimal commas": FRAME.to_string(index=False, decimal=","),
}


@pytest.mark.parametrize("text", ALIGNED.values(), ids=ALIGNED)
def test_tables_aligned_with_spaces(read, text):
    data = read(text, "rows.txt")
    assert data.X[list(X)].to_dict("list") == X
    assert data.labels.y.tolist() == Y


def test_ragged_lines_are_split_at_spaces_if_the_user_says_so(read):
    cells = ["1 2 3 4 a", "2 3 4 5 b", "3 4 5 6"] + ["4 5 6", "5 6", "6"] * 4
    data = read("\n".join(["w x y z class", *cells]), "rows.txt", delimiter="spaces")
    assert data.X["w"].tolist() == [1, 2, 3] + [4, 5, 6] * 4
    assert data.labels.y[:3].tolist() == ["a", "b", None]


def test_spaces_that_every_aligned_line_has_may_be_inside_a_cell(read):
    frame = FRAME.rename(columns={"count": "head count"})
    frame.insert(1, "at", pd.date_range("2024-01-31 10:00", periods=4))
    data = read("A title\n\n" + frame.to_string(index=False), "rows.txt", warns="line 3")
    assert data.source.header == ["size", "at", "town", "head count", "class"]
    assert data.rows.columns[1][0].as_py() == "2024-01-31 10:00:00"


def test_a_late_line_may_be_wider_but_not_out_of_place(read):
    text = "    x     y class\n" + "  1.5         low\n  2.5   7.5  high\n" * 60
    assert read(text + "123456.5 1234567.5 low\n", "a.data").X.iloc[-1].tolist() == [
        123456.5,
        1234567.5,
    ]
    with pytest.raises(ValueError, match="Line 122 does not line up"):
        read(text + "123456.5 low\n", "a.data")


@pytest.mark.parametrize("name", ["rows.csv", "rows.txt"])
@pytest.mark.parametrize(
    "text",
    [
        "town\nNew York\nSan Jose\n",
        "head count\n5\n7\n",
        "note\nit is late\nwhy\nno card or fee came\n",
    ],
)
def test_one_column_with_spaces_stays_one(write, name, text):
    assert read_delimited(write(name, text), Options()).header == [text.partition("\n")[0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("size,class\n", "no rows"),
        (CLEAN.replace("New York,35", "New, York,35"), "Line 3 has 5 cells"),
        (CLEAN + "1.5,Bern\n", "Line 6 has 2 cells"),
        (CLEAN.replace("New York,35", '"New York,35'), "Line 3 has a quote"),
        (CLEAN + CLEAN, "Line 6 repeats the header"),
        (",".join(["a"] * 100_001), "limit is 100,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_repeated_names_are_numbered_as_in_pandas(read):
    text = "a,a,a.1,a,class\n1.5,2,3,4,x\n2.5,3,4,5,y\n"
    assert read(text).source.names == list(pd.read_csv(io.StringIO(text)))


TEXTS = [f"parcel {row} came {'very ' * (row % 3)}late" for row in range(40)]
TYPED = ["a", "b"] * 3 + [""] * 34


def lines_of(texts, delimiter):
    return "".join(f"{text}{delimiter}{y}\n" for text, y in zip(texts, TYPED, strict=True))


@pytest.mark.parametrize(
    ("edits", "warning"),
    [
        ({2: '"{}', 30: '{}"'}, "quote in line 4 is taken as text"),
        ({2: '"{}', 3: '{}"'}, "quote in line 4 is taken as text"),
        ({7: '"Never again" {}', 9: '"{}', 20: 'a 5" {}'}, None),
        ({39: '"{}'}, None),
    ],
)
def test_a_stray_quote_in_a_tsv_is_text(read, edits, warning):
    texts = [edits.get(row, "{}").format(text) for row, text in enumerate(TEXTS)]
    data = read("text\tclass\n" + lines_of(texts, "\t"), "a.tsv", warns=warning)
    assert data.rows.columns[0].to_pylist() == texts
    assert data.rows.lines.tolist() == list(range(2, 42))


def test_a_stray_quote_in_a_csv_is_asked_about(read):
    texts = [f'"{TEXTS[0]}', *TEXTS[1:-1], f'{TEXTS[-1]}"']
    text = "text,class\n" + lines_of(texts, ",")
    with pytest.raises(ValueError, match=r"Line 2 has a quote that joins 40 lines.*--quotes no"):
        read(text)
    assert read(text, quotes="no").rows.columns[0].to_pylist() == texts


def test_a_tsv_may_still_quote_a_cell_of_several_lines(read):
    texts = ['Dear all,\n\nit is "late"\nagain', *TEXTS[1:]]
    text = pd.DataFrame({"class": TYPED, "text": texts}).to_csv(sep="\t", index=False)
    assert read(text, "a.tsv", target="class").rows.columns[1].to_pylist() == texts


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("header", ["", "message\n"])
@pytest.mark.parametrize("n_plain", [1, 5, 38])
def test_a_file_of_one_text_a_line(write, name, header, n_plain):
    marks = ["", ", sorry", ", again, and 1,000 times"]
    texts = [t + marks[0 if row < n_plain else row % 3] for row, t in enumerate(TEXTS)]
    texts[7], texts[20] = f'"{texts[7]}', f'{texts[20]}"'
    source = read_delimited(write(name, header + "\n".join(texts)), Options())
    assert source.header == [header.strip() or "text"]
    assert [text for batch in source.batches for text in batch.columns[0].to_pylist()] == texts


@pytest.mark.parametrize("before", ["", "P{:03},", "2024-01-{:02},"])
@pytest.mark.filterwarnings("ignore:The header is taken")
@pytest.mark.parametrize("step", [1, -1])
def test_a_first_row_of_text_is_not_taken_for_a_header(write, before, step):
    lines = lines_of([before.format(n % 28 + 1) + t for n, t in enumerate(TEXTS)], ",")
    with pytest.raises(ValueError, match="--no-header"):
        read_dataset(write("a.csv", "".join(lines.splitlines(keepends=True)[::step])), Options())


@pytest.mark.parametrize(
    "header",
    ["Tell us what went wrong,topic", "What went wrong here?,a", "text,a", "review text,topic"],
)
def test_a_header_may_be_a_question_or_a_class(read, header):
    assert len(read(f"{header}\n" + lines_of(TEXTS, ",")).X) == 40


@pytest.mark.parametrize(
    "more",
    [
        'What went wrong?,Topic\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n',
        "Open-Ended Response,Response\n",
    ],
)
def test_a_surveys_header_rows_are_no_labels(read, more):
    data = read(f"Q1,Q2\n{more}" + lines_of(TEXTS, ","), warns="a survey's header")
    assert (data.source.header, data.labels.counts) == (["Q1", "Q2"], {"a": 3, "b": 3})


def test_a_short_name_over_short_texts_is_a_header(read):
    text = "review text\n" + "\n".join(["too late", *TEXTS])
    assert list(read(text, may_lack_labels=True).X) == ["review text"]


def test_columns_without_names_keep_their_cells(read):
    rows = "".join(f"{row % 7}.5,{'ab'[row % 2]},,\n" for row in range(300))
    assert read("x,class,,\n" + rows).source.header == ["x", "class"]
    data = read("x,class,,\n" + rows + "1.5,a,,late\n")
    assert (data.source.header, data.target) == (["x", "class", "", ""], "column 'class'")
    assert data.rows.columns[3][-1].as_py() == "late"
    with pytest.raises(ValueError, match="Line 302 has 5 cells"):
        read("x,class,,\n" + rows + "1,5,a,,\n")


def test_a_cut_gzip_file_is_refused(read):
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-12], "rows.csv.gz")


CELLS = st.text('a0 ,;|\t"\n\ré=', max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_cell_is_read_as_it_was_written(tmp_path_factory, rows, delimiter):
    rows = [("x", *row) for row in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("p", "q", "r"), *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.getvalue().encode())
    (batch,) = read_delimited(path, Options(quotes="yes")).batches
    assert list(zip(*(column.to_pylist() for column in batch.columns), strict=True)) == rows
