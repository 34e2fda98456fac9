"""A growing stack of equal arrays, which moves to disk when it outgrows its share of memory."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

MEMORY_BYTES = 2**26
# Unlike /tmp, this is on a disk.
_LARGE_FILES = Path("/var/tmp")


class Rows:
    """Rows are read, not mapped, so they never count as the process's memory. The file has no name to leave behind."""

    def __init__(self) -> None:
        folder = None if "TMPDIR" in os.environ or not os.access(_LARGE_FILES, os.W_OK) else str(_LARGE_FILES)
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count, self._like = 0, np.empty(0)

    def append(self, row: np.ndarray) -> None:
        if not self._count:
            self._like = np.empty_like(row, order="C")
        assert (row.shape, row.dtype) == (self._like.shape, self._like.dtype)
        self._file.seek(self._count * row.nbytes)
        try:
            self._file.write(row.tobytes())
        except OSError as error:
            raise OSError(f"cannot cache data on disk ({error.strerror}); set TMPDIR to a folder with room") from error
        self._count += 1

    @property
    def shape(self) -> tuple[int, ...]:
        return (self._count, *self._like.shape)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), self._like.size), self._like.dtype)
        for row, index in zip(rows, indices, strict=True):
            self._file.seek(int(index) * row.nbytes)
            if self._file.readinto(row.data) != row.nbytes:
                raise IndexError(index)
        return rows.reshape(len(indices), *self._like.shape)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[np.array([index])][0] for index in range(self._count))
