"""Writing files that appear whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]

_PARTIAL = ".repjax-partial"


def is_leftover(path: Path) -> bool:
    """Whether a killed process was writing it."""
    return path.name.endswith(_PARTIAL)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write to, which becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # A full disk names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A hidden folder to write to, whose entries move to `folder` if all goes well."""
    partial = folder / f".{uuid.uuid4().hex}{_PARTIAL}"
    partial.mkdir(parents=True)
    try:
        yield partial
        for entry in list(partial.iterdir()):
            entry.replace(folder / entry.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_whole(path: Path, text: str) -> None:
    with replacing(path) as partial:
        # A file name that is not valid UTF-8 is written with escapes.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
