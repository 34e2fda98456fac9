"""The error that a user can act on."""

import difflib
from collections.abc import Iterable


class RepjaxError(ValueError):
    """A problem with the input or the run. The message is one line that names the cause and the fix."""


def listing(names: Iterable[str], most: int = 12) -> str:
    """The names in order, cut short so that a message stays one line."""
    ordered = sorted(names)
    return ", ".join(ordered[:most]) + (f" and {len(ordered) - most} more" if len(ordered) > most else "")


def one_line(error: Exception) -> str:
    # A file name that is not valid UTF-8 gets escapes.
    return " ".join(str(error).split()).encode(errors="backslashreplace").decode() or type(error).__name__


def unknown(kind: str, name: str, known: Iterable[str]) -> RepjaxError:
    """An error for a misspelt name, with the nearest known one or else all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    hint = f"did you mean {nearest[0]}?" if nearest else f"choose from: {listing(known)}" if known else "there are none"
    return RepjaxError(f"unknown {kind} {name!r}; {hint}")
