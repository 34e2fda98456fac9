"""Writing files that appear whole or not at all."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def write_whole(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        # A file name that is not valid UTF-8 is written with escapes.
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
