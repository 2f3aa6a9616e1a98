"""One file of JSON and arrays: a ZIP archive with `document.json` and a `.npy` file for each array."""

import json
import os
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

MOST_BYTES = 2**32
_DOCUMENT, _MOST_DOCUMENT_BYTES = "document.json", 2**27
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, MemoryError, OSError)


def write_archive(path: Any, kind: str, version: int, content: Any, arrays: dict[str, np.ndarray]) -> None:
    """Write atomically: whatever happens, `path` has either its old content or all of the new."""
    path = Path(path).resolve()
    document = json.dumps({"format": kind, "version": version, "content": content})
    if len(document) > _MOST_DOCUMENT_BYTES:
        raise ValueError(f"The model's description is past the limit of {_MOST_DOCUMENT_BYTES:,} bytes.")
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


def _check_sizes(archive: zipfile.ZipFile, max_bytes: int) -> str | None:
    members = archive.infolist()
    # Only these two methods stop expanding at the size that a member declares.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        return "uses an unknown compression"
    if (size := sum(member.file_size for member in members)) > max_bytes:
        return f"would expand to {size:,} bytes, past the limit of max_bytes={max_bytes:,}"
    if archive.getinfo(_DOCUMENT).file_size > _MOST_DOCUMENT_BYTES:
        return f"has a description past the limit of {_MOST_DOCUMENT_BYTES:,} bytes"
    return None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1) or not array.dtype.itemsize:  # Reading to the end also checks the checksum.
            raise ValueError(f"{name} does not match its header")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def read_archive(path: Any, kind: str, version: int, max_bytes: int = MOST_BYTES) -> tuple[Any, dict[str, np.ndarray]]:
    """The content and the arrays of a file of this kind, in this version or an earlier one."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if not (fault := _check_sizes(archive, max_bytes)):
                    with archive.open(_DOCUMENT) as member:
                        document = dict(json.loads(member.read(_MOST_DOCUMENT_BYTES + 1)))
                    if document["format"] != kind or type(document["version"]) is not int:
                        raise ValueError(f"its format is {document['format']!r}")
                    if document["version"] <= version:
                        names = [name for name in archive.namelist() if name != _DOCUMENT]
                        return document["content"], {n.removesuffix(".npy"): _read_array(archive, n) for n in names}
                    fault = f"has format version {document['version']}, and needs a newer fastnn than this one"
        except (*_DAMAGE, TypeError) as error:
            raise ValueError(f"{path} is not a {kind}, or is truncated or damaged: {error}") from error
    raise ValueError(f"{path} {fault}.")
