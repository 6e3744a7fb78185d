"""All that differs between operating systems. The command imports this before NumPy."""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

# A shell reports 128 plus the signal's number. Windows has no SIGPIPE, which is 13 elsewhere.
BROKEN_PIPE_STATUS = 128 + 13
INTERRUPTED_STATUS = 128 + signal.SIGINT
TERMINATED_STATUS = 128 + signal.SIGTERM

PARENT_POLL_SECONDS = 0.2


@cache
def total_memory() -> int:
    """Return the bytes that this process may use: the machine's, or its container's if fewer."""
    return min([_physical_memory(), *cgroup_limits(Path("/proc/self"))])


def _physical_memory() -> int:
    if sys.platform == "win32":
        # MEMORYSTATUSEX is eight words. The first begins with its size, and the second is the RAM.
        status = (ctypes.c_uint64 * 8)(64)
        if not ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            raise ctypes.WinError()
        return int(status[1])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def cgroup_limits(process: Path) -> Iterator[int]:
    """Yield the memory limits of a process's control group and of each group above it.

    ``process`` is its folder in /proc. See cgroups(7), and proc(5) for the fields of mountinfo.
    """
    groups: dict[str, PurePosixPath] = {}
    for line in _read_lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    for line in _read_lines(process / "mountinfo"):
        root, mount = line.split()[3:5]
        kind, *_, options = line.partition(" - ")[2].split()
        if kind == "cgroup2" and "" in groups:
            group, name = groups[""], "memory.max"
        elif kind == "cgroup" and "memory" in options.split(",") and "memory" in groups:
            group, name = groups["memory"], "memory.limit_in_bytes"
        else:
            continue
        # A container is often shown only the part of the tree that starts at its own group.
        inner = group.relative_to(root) if group.is_relative_to(root) else PurePosixPath()
        for folder in (inner, *inner.parents):
            yield from map(int, filter(str.isdigit, _read_lines(Path(mount, folder, name))))


def _read_lines(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).splitlines()
    except OSError:
        return []


def end_with_parent(parent: int) -> None:
    """End this process as soon as the one that started it has ended, even by SIGKILL."""

    def watch() -> None:
        if sys.platform == "win32":
            import _winapi

            with suppress(OSError):  # It has ended already.
                handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent)
                _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
        else:
            while os.getppid() == parent:
                time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="csfm-parent-watcher", daemon=True).start()


class Terminated(KeyboardInterrupt):
    """The process was sent SIGTERM."""


@contextmanager
def raising_on_termination() -> Iterator[None]:
    """Make SIGTERM unwind the stack as Ctrl-C does, so that workers and temporary files go too."""

    def terminate(*_: object) -> None:
        raise Terminated

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
