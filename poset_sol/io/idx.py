"""The IDX files of MNIST: a header with the shape, then one byte a value."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

MAX_VALUES = 2**31


def read_idx(path: str | Path) -> np.ndarray:
    """The bytes in an IDX file, which is gzipped if its name ends in ``.gz``."""
    path = Path(path)
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            magic = file.read(4)
            if len(magic) < 4 or magic[:3] != b"\0\0\x08" or not 1 <= magic[3] <= 3:
                raise ValueError(f"{path}: not an IDX file of bytes, such as MNIST's")
            shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
            count = math.prod(shape)
            if not 0 < count <= MAX_VALUES:
                raise ValueError(f"{path}: declares {count:,} values, not 1 to {MAX_VALUES:,}")
            content = bytearray()
            while len(content) <= count and (block := file.read(1 << 24)):
                content += block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path}: truncated or damaged gzip file ({error})") from None
    if len(content) != count:
        fault = "is truncated" if len(content) < count else "goes on past its end"
        raise ValueError(f"{path}: the file {fault}; its header declares {count:,} values")
    return np.frombuffer(content, np.uint8).reshape(shape)
