"""Deals examples into folds, keeping near-duplicates together: a twin in training would flatter a held-out image."""

import numpy as np

# Unrelated images of one product seldom pass 0.15, and two exposures of one part seldom fall below 0.3.
_DUPLICATE_COSINE = 0.3
# Anything larger is taken for a kind of product, which every fold must know.
_LARGEST_GROUP = 12
_BLOCK_VALUES = 2**22


def groups(signatures: np.ndarray) -> np.ndarray:
    """A number for each row. Near-duplicates, which differ from the average row in the same way, share one."""
    count = len(signatures)
    largest = min(_LARGEST_GROUP, max(count // 3, 1))
    directions = signatures - signatures.mean(axis=0)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
    links, rows = [], max(_BLOCK_VALUES // count, 1)
    for start in range(0, count, rows):
        for first, cosines in enumerate(directions[start : start + rows] @ directions.T, start):
            nearest = np.argpartition(-cosines, largest - 1)[:largest]
            links += [(cosines[second], first, second) for second in nearest if cosines[second] > _DUPLICATE_COSINE]
    group, members = np.arange(count), {index: [index] for index in range(count)}
    for _, first, second in sorted(links, reverse=True):
        kept, merged = group[first], group[second]
        if kept != merged and len(members[kept]) + len(members[merged]) <= largest:
            group[members[merged]] = kept
            members[kept] += members.pop(merged)
    return np.unique(group, return_inverse=True)[1]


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
