import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from csfm import DataWarning, TableEncoder
from csfm.encoders._dates import find_date_formats, is_date, read_dates, read_durations

TIMES = pd.date_range("2023-11-02 00:07", periods=40, freq="397h")


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%b/%y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%y/%m/%d",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%Y",
        "%d%b%Y:%H:%M:%S",
        "%B %dth, %Y at %I:%M%p",
        "%A, %d %B %Y",
        "%a, %d %b %Y %H:%M:%S +0000 (UTC)",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y/%m/%d %I:%M:%S %p GMT",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y年%m月%d日 %H:%M",
        "%b %Y",
        "%m/%Y",
    ],
)
def test_spellings_agree_with_strptime(pattern):
    texts = [time.strftime(pattern) for time in TIMES]
    times = [datetime.datetime.strptime(text, pattern) for text in texts]
    (date_format,) = find_date_formats(texts)
    assert all(map(is_date, texts))
    expected = [time.replace(tzinfo=datetime.UTC).timestamp() for time in times]
    assert read_dates(texts, date_format).tolist() == expected


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("3. März 2025", "2025-03-03"),
        ("1er févr. 2025", "2025-02-01"),
        ("22 de septiembre de 2025", "2025-09-22"),
        ("2025. 9. 22. 오후 3:00", "2025-09-22 15:00"),
        ("Sep 22 2025 9:26:00 GMT-0330 (Newfoundland)", "2025-09-22 12:56"),
        ("2025Q3", "2025-07-01"),
    ],
)
def test_other_languages_zones_and_quarters(text, iso):
    assert read_dates([text], "ISO8601")[0] == pd.Timestamp(iso).timestamp()


@pytest.mark.parametrize(
    "text", ["today", "2019-20", "1.2345", "2020.5", "10.0.0.1", "May", "A-1-2-2020", "555-12-1234"]
)
def test_what_is_no_date(text):
    assert not is_date(text)


def test_an_order_that_is_open_or_mixed_is_not_guessed():
    assert find_date_formats(["01/02/2026", "03/04/2026"]) == ["dmy", "mdy"]
    assert find_date_formats(["13/02/2026", "02/13/2026"]) == []
    assert find_date_formats(["01.02.2026", "03.04.2026"]) == ["dmy"]


def test_durations_and_times_of_day():
    texts = ["1:30:00", "12:05 AM", "9:26 pm", "PT1H30M", "100:00:01", "2 days 00:00:00"]
    assert read_durations(texts).tolist() == [5400, 300, 77_160, 5400, 360_001, 172_800]


@pytest.mark.parametrize("word", ["never", "0", "0000-00-00"])
def test_a_few_other_cells_do_not_cost_the_column(word):
    frame = pd.DataFrame({"due": [*TIMES.strftime("%d/%m/%Y"), word, word]})
    with pytest.warns(DataWarning, match=f"such as '{word}' count as missing"):
        encoder = TableEncoder().fit(frame)
    typed = pd.DataFrame({"due": [*TIMES.normalize(), None, None]})
    assert_array_equal(encoder.transform(frame), TableEncoder().fit_transform(typed))
    assert np.ptp(encoder.transform(frame)[:, 0]) > 1
    with pytest.raises(ValueError, match="has '12/31/2024'"):
        encoder.transform(pd.DataFrame({"due": ["12/31/2024"]}))
