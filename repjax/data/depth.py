"""How many bits of their 16-bit files a set of images uses. A 12-bit camera's would otherwise be nearly black."""

from collections.abc import Iterable

import numpy as np

FULL = 16
_USUAL = (8, 10, 12, 14, FULL)
# An 8-bit picture, saved with 16 bits, has only multiples of this.
_WIDENING = 257


def evidence(decoded: np.ndarray) -> list[int]:
    """The highest 16-bit value, and whether any is more than a widened 8-bit one."""
    if decoded.dtype != np.uint16 or decoded.ndim > 3:
        return [0, 0]
    colours = np.atleast_3d(decoded)[..., :3]
    highest = int(colours.max())
    return [highest, int(highest >= 2 ** _USUAL[-2] or (colours % _WIDENING).any())]


def bits(evidences: Iterable[list[int]]) -> int:
    highest, is_deep = np.max([[0, 0], *evidences], axis=0)
    return next(each for each in _USUAL if highest < 2**each) if is_deep else FULL
