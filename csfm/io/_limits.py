"""The limits on a file, which docs/files.md states. Each is checked before the memory is spent."""

from zipfile import ZipFile

MAX_COLUMNS = 100_000
MAX_CHARACTERS = 20_000_000  # in a line or a cell, and bytes in the XML of a sheet's row
MAX_LETTERS = 100_000_000  # in a sequence
MAX_BLANK_LINES = 2_000_000  # one after another
MAX_EMPTY_CELLS = 2_000_000  # of JSON or ods that holds next to nothing for its extent
MAX_SPARSE_COLUMNS = 2**24
# Deflate packs at best about 1,000 to 1, and data that is mostly zeros about 300 to 1.
MAX_EXPANSION, FREE_BYTES = 500, 250_000_000
# Excel's own.
SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise ValueError(
            f"The file unpacks to over {FREE_BYTES // 10**6} MB and over {MAX_EXPANSION} times "
            "its size, which is the limit. If it is what you meant, save it without compression."
        )


def check_archive(archive: ZipFile, size: int) -> None:
    """zipfile reads no more of a member than its entry declares."""
    check_expansion(sum(member.file_size for member in archive.infolist()), size)
