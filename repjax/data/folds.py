"""Deals examples into folds, keeping near-duplicates together: a twin in training would flatter a held-out image."""

import numpy as np

from repjax.data.rows import Rows

# Unrelated images of one product seldom pass 0.15, and two exposures of one part seldom fall below 0.3.
_DUPLICATE_COSINE = 0.3
# Anything larger is taken for a kind of product, which every fold must know.
_LARGEST_GROUP = 12
_BLOCK_ROWS = 2048


def groups(signatures: Rows | np.ndarray) -> np.ndarray:
    """A number for each row. Near-duplicates, which differ from the average row in the same way, share one."""
    count = len(signatures)
    largest = min(_LARGEST_GROUP, max(count // 3, 1))
    cosines, nearest = _nearest(signatures, largest)
    firsts, places = np.nonzero(cosines > _DUPLICATE_COSINE)
    order = np.argsort(cosines[firsts, places], kind="stable")[::-1]
    group, members = np.arange(count), {index: [index] for index in range(count)}
    for first, second in zip(firsts[order], nearest[firsts, places][order], strict=True):
        # A group goes by its first member, so that rounding, which orders equal links, cannot renumber it.
        kept, merged = sorted([group[first], group[second]])
        if kept != merged and len(members[kept]) + len(members[merged]) <= largest:
            group[members[merged]] = kept
            members[kept] += members.pop(merged)
    return np.unique(group, return_inverse=True)[1]


def _nearest(signatures: Rows | np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cosines and the positions of each row's nearest, itself included. Two blocks are in memory at a time."""
    blocks = np.array_split(np.arange(len(signatures), dtype=np.int32), -(-len(signatures) // _BLOCK_ROWS))
    mean = np.sum([signatures[block].sum(axis=0) for block in blocks], axis=0) / len(signatures)

    def directions(block: np.ndarray) -> np.ndarray:
        centred = signatures[block] - mean
        return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)

    def highest(cosines: np.ndarray, positions: np.ndarray) -> np.ndarray:
        top = np.argpartition(cosines, -count, axis=1)[:, -count:]
        return np.stack([np.take_along_axis(each, top, 1) for each in np.broadcast_arrays(cosines, positions)])

    def of_block(own: np.ndarray) -> np.ndarray:
        return highest(*np.dstack([highest(own @ directions(block).T, block) for block in blocks]))

    cosines, positions = np.hstack([of_block(directions(block)) for block in blocks])
    return cosines, positions.astype(int)


def deal(group: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each example's fold. Whole groups go in random order to whichever fold is smallest."""
    sizes, filled = np.bincount(group), np.zeros(folds, int)
    fold_of_group = np.empty(len(sizes), np.int32)
    for each in np.random.default_rng(seed).permutation(len(sizes)):
        fold_of_group[each] = smallest = filled.argmin()
        filled[smallest] += sizes[each]
    return fold_of_group[group]


def place_in_class(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of its class come before each example, and the size of that class."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(classes, kind="stable")) - (sizes.cumsum() - sizes)[classes], sizes[classes]
