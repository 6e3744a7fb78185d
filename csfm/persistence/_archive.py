"""The container: an uncompressed zip archive of one JSON document and .npy arrays."""

import io
import json
import math
import struct
import sys
import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from csfm._base import Array

DOCUMENT = "csfm.json"
# Booleans, numbers, text and times. Records and objects are never read.
ARRAY_KINDS = "biufSUMm"
SMALL_BYTES, SMALL_COUNT = 2**18, 1000


class ModelFileError(ValueError):
    """The file is damaged, is not a csfm model, or is of a newer format than this csfm reads."""


def write_archive(file: BinaryIO, document: object, arrays: Mapping[str, Array]) -> None:
    text = json.dumps(document, allow_nan=False)
    if (
        len(arrays) < SMALL_COUNT
        and len(text) + sum(a.nbytes for a in arrays.values()) < SMALL_BYTES
    ):
        members = {name: _npy_bytes(array) for name, array in arrays.items()}
        file.write(_small_zip({DOCUMENT: text.encode(), **members}))
        return
    # A bare ZipInfo has a fixed date, so that the same model gives the same bytes.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for name, array in arrays.items():
            is_large = array.nbytes > 2**30
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def _small_zip(members: Mapping[str, bytes]) -> bytes:
    """Return what zipfile would write. Its cost for each member was half that of a checkpoint.

    The records are those of sections 4.3.7, 4.3.12 and 4.3.16 of PKWARE's APPNOTE.
    """
    body, directory = bytearray(), bytearray()
    for name, data in members.items():
        # Version 2.0, no flags, not compressed, at midnight on 1 January 1980.
        sizes = zlib.crc32(data), len(data), len(data), len(name)
        shared = struct.pack("<5H3I2H", 20, 0, 0, 0, 33, *sizes, 0)
        location = struct.pack("<3H2I", 0, 0, 0, 0o600 << 16, len(body))
        directory += b"PK\1\2\x14\3" + shared + location + name.encode()
        body += b"PK\3\4" + shared + name.encode() + data
    end = struct.pack("<4H2IH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    return bytes(body + directory + b"PK\5\6" + end)


def _npy_bytes(array: Array) -> bytes:
    is_by_column = array.flags.f_contiguous and not array.flags.c_contiguous
    return _npy_header(array.dtype.str, is_by_column, array.shape) + array.tobytes("A")


@lru_cache(maxsize=256)  # The models of a batch have the same shapes.
def _npy_header(dtype: str, is_by_column: bool, shape: tuple[int, ...]) -> bytes:
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header, {"descr": dtype, "fortran_order": is_by_column, "shape": shape}
    )
    return header.getvalue()


def starts_like_archive(file: BinaryIO) -> bool:
    """Whether the first member is the document, which tells a damaged model from another file."""
    start = file.read(30 + len(DOCUMENT))
    return start.startswith(b"PK\3\4") and start.endswith(DOCUMENT.encode())


def open_archive(file: BinaryIO) -> zipfile.ZipFile:
    """Open an archive whose members, once read, take no more bytes than the file does."""
    file_size = file.seek(0, 2)
    archive = zipfile.ZipFile(file)
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("its members are compressed, and csfm writes them uncompressed")
    if sum(max(member.file_size, member.compress_size) for member in members) > file_size:
        raise ValueError("its members claim more bytes than the file has")
    return archive


def read_document(archive: zipfile.ZipFile) -> Any:
    return json.loads(archive.read(DOCUMENT))


def read_arrays(archive: zipfile.ZipFile) -> dict[str, Array]:
    members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return {member.filename: _read_array(archive, member) for member in members}


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    name = member.filename
    with archive.open(member) as file:
        # NumPy allocates whatever the header asks for, so check that first.
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in ARRAY_KINDS or dtype.itemsize == 0:
            raise ValueError(f"{name!r} has the type {dtype}, which no model holds")
        if math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{name!r} does not hold the {shape} values that it claims")
        file.seek(0)
        array: Array = npy.read_array(file, allow_pickle=False)
    array = array.astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind == "U" and array.ravel("K").view(np.uint32).max(initial=0) > sys.maxunicode:
        raise ValueError(f"{name!r} holds text that is not Unicode")
    return array
