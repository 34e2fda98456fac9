"""95% confidence intervals. They take the images to be independent, so near-duplicates make them too narrow."""

import scipy.optimize
import scipy.stats

_Z = scipy.stats.norm.ppf(0.975)


def of_share(hits: int, count: int) -> tuple[float, float]:
    """Wilson's."""
    low, high = scipy.stats.binomtest(hits, count).proportion_ci(method="wilson")
    return float(low), float(high)


def of_auroc(auroc: float, positives: int, negatives: int) -> tuple[float, float]:
    """Method 5 of Newcombe (2006). Unlike the bootstrap's, it does not shrink to a point at an AUROC of 1."""

    def excess(area: float) -> float:
        others = (positives + negatives) / 2 - 1
        spread = 1 + others * ((1 - area) / (2 - area) + area / (1 + area))
        return (area - auroc) ** 2 - _Z**2 * area * (1 - area) * spread / (positives * negatives)

    inside = min(max(auroc, 1e-12), 1 - 1e-12)
    low, high = (float(scipy.optimize.brentq(excess, inside, end)) for end in (0, 1))
    return low, high
