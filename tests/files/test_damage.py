import io
import json
import os
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from files.samples import fitted, outputs

from csfm.persistence import ModelFileError, load, save


@pytest.fixture
def path(tmp_path):
    save(fitted("transductive-sparse")[0], tmp_path / "model.csfm")
    return tmp_path / "model.csfm"


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes, compression=zipfile.ZIP_STORED):
    """Replace members, or drop those given as None, with checksums that hold."""
    members = members_of(path) | changes
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in members.items():
            if contents is not None:
                archive.writestr(name, contents)


def edit_document(path, old, new):
    text = members_of(path)["csfm.json"].decode()
    assert old in text
    rewrite(path, {"csfm.json": text.replace(old, new, 1)})


def npy_bytes(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def assert_refused(path, words):
    with pytest.raises(ModelFileError, match=words) as caught:
        load(path)
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_file_cut_anywhere_is_refused(path):
    contents = path.read_bytes()
    for size in [*range(0, len(contents), 13), *range(len(contents) - 30, len(contents))]:
        path.write_bytes(contents[:size])
        assert_refused(path, "is damaged" if size >= 39 else "is not a csfm model")


def test_no_flipped_byte_changes_an_answer(tmp_path):
    (model, X), path = fitted("gmm"), tmp_path / "model.csfm"
    save(model, path)
    contents, n_refused = path.read_bytes(), 0
    with path.open("r+b", buffering=0) as file:
        for at, byte in enumerate(contents):
            os.pwrite(file.fileno(), bytes([byte ^ 1 << at % 8]), at)
            try:
                np.testing.assert_equal(outputs(load(path), X), outputs(model, X))
            except ModelFileError:
                n_refused += 1
            os.pwrite(file.fileno(), bytes([byte]), at)
    assert n_refused > 0.8 * len(contents)  # The rest are dates, modes and the like.


def test_foreign_files_are_told_from_damaged_ones(path):
    np.savez(npz := io.BytesIO(), a=[1])
    for contents in (b"", b"x,y\n1,2\n", pickle.dumps(fitted("gmm")[0]), npz.getvalue()):
        path.write_bytes(contents)
        assert_refused(path, "is not a csfm model")
    assert_refused(path.parent, "a folder")
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent"))


def test_a_newer_file_asks_for_an_upgrade(path):
    document = {"version": 99, "written_by": "csfm 7.0", "novelty": {}}
    rewrite(path, {"csfm.json": json.dumps(document)})
    assert_refused(path, "'csfm 7.0' in format 99.*Upgrade csfm")


def test_a_pickle_of_a_newer_format_says_to_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("csfm._base.state.FORMAT_VERSION", 99)
        pickled = pickle.dumps(fitted("gmm")[0])
    with pytest.raises(pickle.UnpicklingError, match="format 99"):
        pickle.loads(pickled)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('["Plan"', '["subprocess.Popen"', "a class 'subprocess.Popen'"),
        ('["Plan"', '["csfm._base.memory.Plan"', "that csfm does not have"),
        ('"nbytes"', '"bytes"', "Plan lacks 'nbytes'"),
        ('"nbytes"', '"x": 1, "nbytes"', "stray attribute 'x'"),
        ('"solver"', '"predict": 1, "solver"', "stray attribute 'predict'"),
        ('"solver"', '"__class__": 1, "solver"', "stray attribute '__class__'"),
        ('"transduction_"', '"other_"', "lacks 'transduction_'"),
        ('"slope_": ', '"slope_": "steep", "was": ', "'slope_' is not of the type float"),
        ('"1.npy"', '"0.npy"', "'0.npy' is missing"),
        ('"csr_array"', '"load_npz"', "sparse matrix has the wrong type"),
        ('"metadata": null', '"metadata": {"eval": "1"}', "does not know"),
        ('"metadata": null', '"metadata": ' + "[" * 10**5 + "]" * 10**5, "decoding a JSON array"),
        ('"model":', '"model": 3, "was":', "holds no estimator"),
        ('"version": ', '"version": -', "lacks its version"),
    ],
    ids=lambda text: text[:20],
)
def test_an_altered_document_is_refused(path, old, new, words):
    edit_document(path, old, new)
    assert_refused(path, words)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file's pickle was run.",)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "is missing"),
        (npy_bytes(np.array([Trap()])), "has the type object"),
        (npy_bytes(np.zeros(2, "i4,f8")), "has the type"),
        (npy_bytes(np.zeros(2)).replace(b"(2,), }" + b" " * 10, b"(20000000000,), }"), "claims"),
        (npy_bytes(np.zeros(2)) + b"more", "claims"),
        (npy_bytes(np.array([2**31], "u4").view("U1")), "not Unicode"),
    ],
    ids=["missing", "pickle", "records", "too short", "too long", "bad text"],
)
def test_a_bad_array_is_refused(path, contents, words):
    rewrite(path, {"0.npy": contents})
    assert_refused(path, words)


@pytest.mark.parametrize(
    ("indices", "starts"),
    [([0, 9], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 1, 3]), ([0, 1], [0, 10**6, 0])],
)
def test_a_sparse_matrix_that_points_outside_itself_is_refused(path, indices, starts):
    parts = {"v.npy": [1.0, 2.0], "i.npy": indices, "s.npy": starts}
    rewrite(path, {name: npy_bytes(part) for name, part in parts.items()})
    node = json.dumps({"sparse": ["csr_array", [2, 9], *parts]})
    edit_document(path, '"metadata": null', f'"metadata": {node}')
    assert_refused(path, "is damaged")


def test_arrays_of_the_other_byte_order_are_read(path):
    model, X = fitted("transductive-sparse")
    with np.load(path) as members:
        arrays = {f"{name}.npy": members[name] for name in members if name != "csfm.json"}
    rewrite(path, {name: npy_bytes(a.astype(a.dtype.newbyteorder())) for name, a in arrays.items()})
    np.testing.assert_equal(outputs(load(path), X), outputs(model, X))


def deflate_zeros(path):
    rewrite(path, {"0.npy": npy_bytes(np.zeros(2**21))}, zipfile.ZIP_DEFLATED)


def deflate_document(path):
    rewrite(path, {"csfm.json": " " * 2**24}, zipfile.ZIP_DEFLATED)


def overlap_members(path):
    rewrite(path, {"big.npy": npy_bytes(np.zeros(2**14))})
    with zipfile.ZipFile(path, "a") as archive:
        archive.filelist += [archive.getinfo("big.npy")] * 500
        archive.comment = b"makes zipfile write its directory again"


def claim_gigabytes(path):
    contents = bytearray(path.read_bytes())
    struct.pack_into("<II", contents, contents.rindex(b"PK\1\2") + 20, 2**31, 2**31)
    path.write_bytes(contents)


@pytest.mark.parametrize("arm", [deflate_zeros, deflate_document, overlap_members, claim_gigabytes])
def test_a_zip_bomb_is_refused_before_it_is_unpacked(path, arm):
    arm(path)
    tracemalloc.start()
    try:
        assert_refused(path, "compressed|more bytes than the file")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_no_altered_value_crashes_a_prediction():
    command = [sys.executable, "-X", "faulthandler", "-m", "files.tampering"]
    # Each thread's stack and buffers would count against the script's limit on memory.
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run(
        command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True, timeout=600
    )
    last_line = "".join(run.stdout.splitlines()[-1:])
    assert run.returncode == 0, f"{last_line}\n{run.stderr[:2000]}"
    assert min(json.loads(last_line).values()) > 1000
