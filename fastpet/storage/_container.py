"""The file's frame: a preamble, a JSON header, the arrays' bytes, and a checksum of all three."""

import hashlib
import io
import json
import os
import secrets
import shutil
import struct
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

from .._model.migrations import FORMAT_VERSION, check_version

MAGIC = b"\x89FASTPET"
PREAMBLE = struct.Struct("<8sQQQ")  # magic, format version, header bytes, data bytes
CHECKSUM_BYTES = 32

Place = str | os.PathLike[str] | BinaryIO


def _write(file: BinaryIO, header: Any, chunks: list[bytes]) -> None:
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    preamble = PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text), sum(map(len, chunks)))
    checksum = hashlib.sha256()
    for chunk in [preamble, text, *chunks]:
        checksum.update(chunk)
        _write_whole(file, chunk)
    _write_whole(file, checksum.digest())


def _write_whole(file: BinaryIO, chunk: bytes) -> None:
    """An unbuffered file may take only a part. Some other writers take all, and return nothing."""
    rest = memoryview(chunk)
    while len(rest):
        n_taken = file.write(rest if len(rest) < len(chunk) else chunk)
        if n_taken is None and not isinstance(file, io.RawIOBase):
            return
        if not n_taken:
            raise OSError("The file took no more bytes, so the model in it is not whole.")
        rest = rest[n_taken:]


def write_file(path: Place, header: Any, chunks: list[bytes]) -> None:
    if not isinstance(path, str | os.PathLike):
        _write(_binary(path, "write"), header, chunks)
        return
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device must not be replaced
        with Path(path).open("wb") as stream:
            _write(stream, header, chunks)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".fastpet-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            _write(file, header, chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:  # with the file's name, and not the draft's
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _binary(file: Any, method: str) -> BinaryIO:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"Expected a path or a file that is open in binary mode, not {file!r:.80}.")
    return cast(BinaryIO, file)


def _take(file: BinaryIO, size: int) -> bytearray:
    """Up to so many bytes, in pieces, as a damaged size may be far more than there is."""
    found = bytearray()
    while len(found) < size and (piece := file.read(min(size - len(found), 1 << 24))):
        found += piece
    return found


def open_to_read(path: Place) -> AbstractContextManager[BinaryIO]:
    return (
        Path(path).open("rb")
        if isinstance(path, str | os.PathLike)
        else nullcontext(_binary(path, "read"))
    )


def read_file(file: BinaryIO) -> tuple[Any, memoryview, int]:
    """Read one model's header, data and format version, and stop at its end."""
    preamble = _take(file, PREAMBLE.size)
    if not preamble.startswith(MAGIC):
        raise ValueError("it is not a file that fastpet.save wrote")
    if len(preamble) < PREAMBLE.size:
        raise ValueError("it is truncated")
    _, version, n_header, n_data = PREAMBLE.unpack(preamble)
    check_version(version)
    body = memoryview(_take(file, expected := n_header + n_data + CHECKSUM_BYTES))
    if len(body) != expected:
        raise ValueError(f"it is truncated or damaged, with {len(body):,} bytes for {expected:,}")
    checksum = hashlib.sha256(preamble)
    checksum.update(body[:-CHECKSUM_BYTES])
    if checksum.digest() != body[-CHECKSUM_BYTES:]:
        raise ValueError("it is damaged, as its checksum does not match")
    return json.loads(bytes(body[:n_header])), body[n_header:-CHECKSUM_BYTES], version
