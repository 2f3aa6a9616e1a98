"""One file of JSON and arrays: a ZIP archive with `document.json` and a `.npy` file for each array."""

import json
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .types import FilePath

MAX_BYTES = 2**32
_DOCUMENT = "document.json"
_MAX_DOCUMENT_BYTES = 2**27
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, MemoryError, OSError)


class Archive(NamedTuple):
    content: Any  # Whatever JSON the file holds.
    arrays: dict[str, np.ndarray]
    version: int


def write_archive(path: FilePath, kind: str, version: int, content: object, arrays: dict[str, np.ndarray]) -> None:
    """Write atomically: whatever happens, `path` has either its old content or all of the new."""
    path = Path(path).resolve()
    document = json.dumps({"format": kind, "version": version, "content": content})
    if len(document) > _MAX_DOCUMENT_BYTES:
        raise ValueError(f"The model's description is past the limit of {_MAX_DOCUMENT_BYTES:,} bytes.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), document, zipfile.ZIP_DEFLATED)
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _size_fault(archive: zipfile.ZipFile, max_bytes: int) -> str | None:
    members = archive.infolist()
    # Only these two methods stop expanding at the size that a member declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        return "uses an unknown compression"
    size = sum(member.file_size for member in members)
    if size > max_bytes:
        return f"would expand to {size:,} bytes, past the limit of max_bytes={max_bytes:,}"
    if archive.getinfo(_DOCUMENT).file_size > _MAX_DOCUMENT_BYTES:
        return f"has a description past the limit of {_MAX_DOCUMENT_BYTES:,} bytes"
    return None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1) or not array.dtype.itemsize:  # Reading to the end also checks the checksum.
            raise ValueError(f"{name} does not match its header")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def _read_document(archive: zipfile.ZipFile, kind: str) -> dict:
    with archive.open(_DOCUMENT) as member:
        document = dict(json.loads(member.read(_MAX_DOCUMENT_BYTES + 1)))
    if document["format"] != kind or type(document["version"]) is not int or document["version"] < 1:
        raise ValueError(f"its format is {document['format']!r}, version {document['version']!r}")
    return document


def _read_or_refuse(archive: zipfile.ZipFile, kind: str, version: int, max_bytes: int) -> Archive | str:
    fault = _size_fault(archive, max_bytes)
    if fault is not None:
        return fault
    document = _read_document(archive, kind)
    if document["version"] > version:
        return f"has format version {document['version']}, and needs a newer fastnn than this one"
    names = [name for name in archive.namelist() if name != _DOCUMENT]
    arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
    return Archive(document["content"], arrays, document["version"])


def read_archive(path: FilePath, kind: str, version: int, max_bytes: int = MAX_BYTES) -> Archive:
    """A file of this kind, in this version or an earlier one."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                outcome = _read_or_refuse(archive, kind, version, max_bytes)
        except (*_DAMAGE, TypeError) as error:
            raise ValueError(f"{path} is not a {kind}, or is truncated or damaged: {error}") from error
    if isinstance(outcome, str):
        raise ValueError(f"{path} {outcome}.")
    return outcome
