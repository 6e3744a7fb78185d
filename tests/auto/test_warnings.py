import numpy as np
import pandas as pd
import pytest
from samples import sequences, table

from csfm import AutoClassifier


def test_text_that_is_not_categories():
    X, y = table(40)
    frame = pd.DataFrame({"size": X[:, 0], "dose": ["low", *X[1:, 1].round(1).astype(str)]})
    with pytest.warns(UserWarning, match="'dose' of X holds numbers as text"):
        AutoClassifier().fit(frame, y)
    with pytest.warns(UserWarning, match="'dose' of X is left out as an identifier"):
        AutoClassifier().fit(frame.assign(dose=[f"D{row}" for row in range(40)]), y)


def test_new_rows_of_another_sort():
    X, y = sequences(40)
    X = [row.replace("A", "W") for row in X]
    with pytest.warns(UserWarning, match="same case"):
        AutoClassifier().fit(X, y).predict([row.lower() for row in X])
    frame = pd.DataFrame({"town": np.array(["Bern", "Genf"])[y]})
    with pytest.warns(UserWarning, match="'town' has categories that the fit never"):
        AutoClassifier().fit(frame, y).predict(frame.assign(town=frame.town + "er"))
