import io
import zipfile

import numpy as np

from csfm.persistence import _archive as archive


def test_a_small_model_is_packed_as_zipfile_and_numpy_would(monkeypatch):
    grid = np.arange(12.0).reshape(3, 4)
    values = [
        grid,
        grid.T,
        grid[:, ::2],
        grid[:0],
        np.array(5),
        np.array(["é"]),
        np.array([3], "M8[D]"),
    ]
    arrays = {f"{number}.npy": array for number, array in enumerate(values)}
    small, large = io.BytesIO(), io.BytesIO()
    archive.write_archive(small, {"name": "é"}, arrays)
    monkeypatch.setattr(archive, "SMALL_BYTES", 0)
    archive.write_archive(large, {"name": "é"}, arrays)
    found, expected = (
        [(m.filename, m.date_time, m.header_offset, file.read(m)) for m in file.infolist()]
        for file in map(zipfile.ZipFile, (small, large))
    )
    assert found == expected
