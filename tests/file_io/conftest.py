import warnings

import pytest

from csfm.datasets._dataset import read_dataset
from csfm.io._options import Options


@pytest.fixture
def write(tmp_path):
    def write_file(name, contents):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write_file


@pytest.fixture
def read(write):
    """Read text or bytes as a training file. Only the warning that `warns` matches is allowed."""

    def read_file(contents, name="rows.csv", warns=None, **options):
        path = write(name, contents) if isinstance(contents, str | bytes) else contents
        with pytest.warns(match=warns) if warns else warnings.catch_warnings(action="error"):
            return read_dataset(path, Options(**options))

    return read_file
