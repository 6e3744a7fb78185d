import pytest


def table(labels):
    return "x,class\n" + "".join(f"{row}.5,{label}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize(
    ("labels", "marker", "y", "unlabeled"),
    [
        (["a", "b", "", "NA", "?"], None, ["a", "b", None, None, None], {"": 1, "NA": 1, "?": 1}),
        (["0", "1", "-1", "-1"], None, ["0", "1", None, None], {"-1": 2}),
        (["a", "b", "-1.0"], None, ["a", "b", None], {"-1.0": 1}),
        (["-1", "+1", "-1"], None, ["-1", "+1", "-1"], {}),
        (["-1", "1", ""], None, ["-1", "1", None], {"": 1}),
        (["-1", "1", "0", "?"], "0", ["-1", "1", None, None], {"0": 1, "?": 1}),
        (["NA", "EU", "-1", ""], "", ["NA", "EU", "-1", None], {"": 1}),
        (["Na", "None", "01", "1"], None, ["Na", "None", "01", "1"], {}),
    ],
)
def test_which_rows_are_unlabeled(read, labels, marker, y, unlabeled):
    found = read(table(labels), unlabeled=marker).labels
    assert (found.y.tolist(), found.unlabeled) == (y, unlabeled)
    assert found.is_labeled.tolist() == [label is not None for label in y]


def test_spellings_of_one_class_take_the_commonest(read):
    labels = ["not  SPAM", "Not spam", " Not spam ", "1", "1.0", "1", "1.000000e+00"]
    found = read(table(labels), warns="read as one class").labels
    assert found.counts == {"1": 4, "Not spam": 3}


@pytest.mark.parametrize(
    ("labels", "label"),
    [
        (["0", "1", "-1", ""], "-1"),
        (["1"] + ["-1"] * 9, "-1"),
        (["a", "b"] + ["unknown"] * 3, "unknown"),
    ],
)
def test_a_class_that_may_mean_unlabeled_is_pointed_out(read, labels, label):
    assert label in read(table(labels), warns=f"--unlabeled='{label}'").labels.counts


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["", ""], "No row has a label in column 'class'"),
        (["EU", "NA"], "only label .* is 'EU'.* If 'NA' is a class, pass --unlabeled ''"),
        (["0.5", "0.7", "1.2", "0.5"], "do not look like classes.*--target"),
        ([f"n{row}" for row in range(30)], "do not look like classes.*--target"),
        (range(1001), "limit is 1,000 classes"),
    ],
)
def test_labels_that_cannot_be_classes_are_refused(read, labels, message):
    with pytest.raises(ValueError, match=message):
        read(table(labels))


@pytest.mark.parametrize(
    ("labels", "listed"),
    [
        (["0", "1", "no", "yes", "N", "Y"], "'0', 'no', 'N'; '1', 'yes', 'Y'"),
        (["true", "false", "T", "maybe"], "'true', 'T'"),
        (["M", "male", "female"], "'M', 'male'"),
        (["not spam", "not_spam", "spam"], "'not spam', 'not_spam'"),
        (["0", "1", "2"], None),
        (["Y", "T", "N", "A", "B"], None),
        (["A", "AB", "B", "O"], None),
        (["1-2", "12", "3"], None),
    ],
)
def test_likely_spellings_of_one_class_are_listed_and_kept_apart(read, labels, listed):
    found = read(table(labels), warns=listed and f"spellings of one: {listed}[.]").labels
    assert found.y.tolist() == labels


def test_minus_one_on_a_signed_scale_is_pointed_out(read):
    labels = read(table([-1, 0, 1] * 3), warns="-1 is taken to mean unlabeled").labels
    assert labels.unlabeled == {"-1": 3}
    assert len(read(table([-1, 0, 1] * 3), unlabeled="").labels.counts) == 3


def test_one_label_for_each_of_many_classes_is_allowed(read):
    assert len(read(table([f"n{row}" for row in range(20)] + [""] * 80)).labels.counts) == 20


def test_labels_in_order_from_a_second_file(read, write):
    rows = "1:1\n2:1\n1:2\n"
    data = read(rows, "rows.svm", labels=write("y.txt", "a\n\nb\n\n"))
    assert data.labels.y.tolist() == ["a", None, "b"]
    with pytest.raises(ValueError, match=r"each of the 3 rows.* holds 4"):
        read(rows, "rows.svm", labels=write("y.txt", "label\na\n\nb\n"))


def test_a_header_that_shifts_the_labels_is_pointed_out(read, write):
    labels = write("y.txt", "kind\n" + "a\nb\n" * 4)
    read("1:1\n" * 9, "rows.svm", labels=labels, warns="begins with 'kind'")


FASTA = ">sp|P1|ONE first\nAC\n>two\nGT\n>three|\nAA\n"


@pytest.mark.parametrize(
    "text",
    [
        "three,b\nsp|P1|ONE,a\n",
        "Known so far\n\nname\tfamily\nsp|P1|ONE first\ta\ntwo\t\nthree\tb\n",
        ">sp|P1|ONE a\r\nthree   b\r\n",
    ],
)
def test_sequences_take_labels_by_name(read, write, text):
    data = read(FASTA, "s.fa", labels=write("y.txt", text))
    assert data.labels.y.tolist() == ["a", None, "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("two,a\nfour,b\n", "Line 2 .* 0 sequences are named 'four'"),
        ("tow,a\ntwo,a\nthree,b\n", "Line 1 .* 0 sequences are named 'tow'"),
        ("two,a\ntwo,b\n", "Line 2 .* a second, different label"),
        ("two,a,0.9\n", "Line 1 .* has more"),
    ],
)
def test_a_label_never_misses_its_sequence_in_silence(read, write, text, message):
    with pytest.raises(ValueError, match=message):
        read(FASTA, "s.fa", labels=write("y.txt", text))


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("sp|P01308|INS_HUMAN Insulin", "P01308"),
        ("sp|P01308|INS_HUMAN Insulin", "ins_human"),
        ("NM_000207.3 insulin", "NM_000207"),
        ("gi|109148525|ref|NM_000207.3| insulin", "NM_000207"),
        ("UniRef90_P01308 Insulin", "P01308"),
        ("INS_HUMAN/28-109", "INS_HUMAN"),
        ("NM_000207", "NM_000207.3"),
        ("P01308", "sp|P01308|INS_HUMAN"),
    ],
)
def test_sequences_take_labels_by_accession(read, write, header, name):
    data = read(f"{FASTA}>{header}\nCC\n", "s.fa", labels=write("y.tsv", f"{name}\ta\ntwo\tb\n"))
    assert data.labels.y.tolist() == [None, "b", None, "a"]


def test_an_accession_must_name_one_version(read, write):
    fasta = ">NM_1.1\nAC\n>NM_1.2\nGT\n>NM_2.1\nAA\n"
    labels = write("y.tsv", "NM_1.2\ta\nNM_2\tb\n")
    assert read(fasta, "s.fa", labels=labels).labels.y.tolist() == [None, "a", "b"]
    for name, count in (("NM_1", 2), ("NM_2.2", 0)):
        with pytest.raises(ValueError, match=f"{count} sequences are named '{name}'"):
            read(fasta, "s.fa", labels=write("y.tsv", f"NM_1.1\ta\n{name}\tb\n"))
