import errno
import os
import subprocess
import sys

import pytest

from csfm.persistence import _atomic as atomic
from csfm.persistence._atomic import replacing


@pytest.fixture(params=["unnamed", "named"])
def target(request, tmp_path, monkeypatch):
    """An old file, on a system with and without files that have no name."""
    if request.param == "named":
        monkeypatch.setattr(atomic, "open_unnamed", lambda folder: None)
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


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has files without a name.")
def test_a_killed_writer_leaves_nothing(tmp_path):
    script = (
        "import os, runpy\n"
        f"with runpy.run_path({atomic.__file__!r})['replacing']('model') as file:\n"
        "    file.write(bytes(100_000))\n"
        "    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert contents(tmp_path) == {}


def test_only_abandoned_partial_files_are_removed(target):
    abandoned, busy = (f".csfm-{digit * 16}.partial" for digit in "ab")
    for name in (abandoned, busy, ".csfm-notes.partial"):
        target.with_name(name).touch()
        if name != busy:
            os.utime(target.with_name(name), (0, 0))
    with replacing(target):
        pass
    assert contents(target.parent).keys() == {"model", busy, ".csfm-notes.partial"}
