"""The whole job on 1,797 handwritten digits: from no labels to a finished file, with a proof.

The true digits stand in for a person who labels. They also let the script check the promise.
"""

import tempfile
import textwrap
import warnings
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits

import csfm

pixels, truth = load_digits(return_X_y=True, as_frame=True)


def say(text: object) -> None:
    print(textwrap.fill(str(text), 100, initial_indent="   ", subsequent_indent="   "))


def finish(file: Path) -> None:
    """Label what csfm asks for until it says done. Only the file and its project are remembered."""
    rows = pd.read_csv(file, index_col="scan")
    store, goal = f"{file}.csfm-project", csfm.Finish(max_error=0.05)
    with warnings.catch_warnings(action="ignore", category=csfm.DataWarning):
        labeler = csfm.Labeler(rows, ids=rows.index, store=store, goal=goal, random_state=0)
    if labeler.changes:
        say(labeler.changes)
    while not labeler.is_done:
        say(f"{len(labeler.history()):3} labels. {labeler.remaining()!s}")
        asked = labeler.suggest(30)
        labeler.label(asked, truth[rows.index[asked]].to_numpy())
    result = labeler.result()
    print()
    say(result)
    say(f"In truth, {(result.labels != truth[rows.index]).sum()} are wrong.")


with tempfile.TemporaryDirectory() as folder:
    file = Path(folder, "digits.csv")
    print("1. A file has 1,200 rows and no label. Label the rows that csfm asks for.\n")
    pixels[:1200].to_csv(file, index_label="scan")
    finish(file)

    print("\n2. The file is sorted, and grows to 1,797 rows. Go on with the same project.\n")
    pixels.sort_values("pixel_4_4").to_csv(file, index_label="scan")
    finish(file)
