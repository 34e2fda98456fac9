"""Process-wide settings, which the command may make and an import may not."""

import os
from pathlib import Path


def tune() -> None:
    """Call it before JAX is imported. Whatever the user has set stays."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "repjax" / "compiled"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
