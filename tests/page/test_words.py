from types import SimpleNamespace

import numpy as np
import pytest

from csfm.page._words import WordFinder


@pytest.mark.parametrize(
    ("text", "driver"),
    [
        ("Please, REFUND my order: the refund is late", "refund"),
        ("मुझे अपना पैसा वापस चाहिए।", "पैसा"),
        ("أريد استرداد المبلغ، من فضلك", "المبلغ"),
        ("我要退款谢谢", "退款"),
        (" ".join(f"filler{n}" for n in range(300)) + " refund", "refund"),
    ],
)
def test_the_word_that_a_model_reads_is_found_in_any_script(text, driver):
    texts = [text, driver, *["something else"] * 20]
    document = SimpleNamespace(
        prose=texts.__getitem__, edited=lambda row, edits: [edit(texts[row]) for edit in edits]
    )

    def predict(edited):
        return np.array([0.9 if driver in each.lower() else 0.2 for each in edited])

    assert WordFinder(document, len(texts)).find(0, [1], predict) == [driver]
