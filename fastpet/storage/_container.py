"""The file's frame: a preamble, a JSON header, the arrays' bytes, and a checksum of all three."""

import hashlib
import json
import os
import secrets
import shutil
import struct
from pathlib import Path
from typing import Any

from .._estimators.versions import FORMAT_VERSION, check_version

MAGIC = b"\x89FASTPET"
PREAMBLE = struct.Struct("<8sQQQ")  # magic, format version, header bytes, data bytes
CHECKSUM_BYTES = 32


def write_file(path: str | os.PathLike[str], header: Any, chunks: list[bytes]) -> None:
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    preamble = PREAMBLE.pack(MAGIC, FORMAT_VERSION, len(text), sum(map(len, chunks)))
    target = Path(path).resolve()
    draft = target.with_name(f".fastpet-{secrets.token_hex(8)}.tmp")
    checksum = hashlib.sha256()
    try:
        with draft.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            for chunk in [preamble, text, *chunks]:
                checksum.update(chunk)
                file.write(chunk)
            file.write(checksum.digest())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(
            error.errno, error.strerror, os.fspath(path)
        ) from None  # not the draft's name
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: str) -> tuple[Any, memoryview, int]:
    with Path(path).open("rb") as file:
        preamble = file.read(PREAMBLE.size)
        if not preamble.startswith(MAGIC):
            raise ValueError("it is not a file that fastpet.save wrote")
        if len(preamble) < PREAMBLE.size:
            raise ValueError("it is truncated")
        _, version, n_header, n_data = PREAMBLE.unpack(preamble)
        check_version(version)
        expected = PREAMBLE.size + n_header + n_data + CHECKSUM_BYTES
        if (size := os.fstat(file.fileno()).st_size) != expected:
            raise ValueError(f"it is truncated or damaged, with {size:,} bytes for {expected:,}")
        body = memoryview(file.read())
    checksum = hashlib.sha256(preamble)
    checksum.update(body[:-CHECKSUM_BYTES])
    if checksum.digest() != body[-CHECKSUM_BYTES:]:
        raise ValueError("it is damaged, as its checksum does not match")
    return json.loads(bytes(body[:n_header])), body[n_header:-CHECKSUM_BYTES], version
