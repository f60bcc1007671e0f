"""95% intervals for shares, which hold for small counts too."""

from math import hypot, sqrt

Z = 1.96


def wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = (successes + Z**2 / 2) / (trials + Z**2)
    spread = Z * sqrt(successes * (trials - successes) / trials + Z**2 / 4) / (trials + Z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def difference(one: tuple[int, int], other: tuple[int, int]) -> tuple[float, float, float]:
    """One share less the other, each given as successes and trials, with the bounds of Newcombe's interval."""
    (low, high), (other_low, other_high) = wilson(*one), wilson(*other)
    share, other_share = one[0] / one[1], other[0] / other[1]
    gap = share - other_share
    return gap, gap - hypot(share - low, other_high - other_share), gap + hypot(high - share, other_share - other_low)
