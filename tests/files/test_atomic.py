import errno
import os
import sys

import pytest

from csfm.persistence import as_private_as, replacing


@pytest.fixture
def target(tmp_path):
    (tmp_path / "model").write_bytes(b"old")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_new_file_takes_the_old_ones_place_and_mode(target):
    target.chmod(0o600)
    mode = target.stat().st_mode
    with replacing(target) as file:
        file.write(b"new")
        assert target.read_bytes() == b"old"
    assert (contents(target.parent), target.stat().st_mode) == ({"model": b"new"}, mode)


def test_a_full_disk_names_the_file_and_leaves_the_old_one(target):
    with pytest.raises(OSError, match=r"No space left.*model"), replacing(target):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(target.parent) == {"model": b"old"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions.")
@pytest.mark.parametrize(("data", "most"), [(0o600, 0o600), (0o440, 0o660), (0o644, 0o666)])
def test_outputs_are_no_more_readable_than_the_data(target, data, most):
    target.chmod(0o666)
    source, new, plain = map(target.with_name, ("data", "new", "plain"))
    source.touch()
    source.chmod(data)
    plain.touch()
    with as_private_as([source]), replacing(target), replacing(new):
        pass
    assert target.stat().st_mode & 0o777 == most
    assert new.stat().st_mode & 0o777 == most & plain.stat().st_mode


def test_only_abandoned_partial_files_are_removed(target):
    abandoned, busy = (f".csfm-{digit * 16}.partial" for digit in "ab")
    for name in (abandoned, busy, ".csfm-notes.partial"):
        target.with_name(name).touch()
        if name != busy:
            os.utime(target.with_name(name), (0, 0))
    with replacing(target):
        pass
    assert contents(target.parent).keys() == {"model", busy, ".csfm-notes.partial"}
