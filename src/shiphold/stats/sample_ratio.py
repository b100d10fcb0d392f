"""Whether users fell into arms in the shares that the weights promise."""

from collections.abc import Sequence

from scipy.special import bdtr, bdtrc, chdtrc


def sample_ratio_p_value(users: Sequence[int], weights: Sequence[float]) -> float | None:
    """Pearson's chi-squared test over every arm, empty ones too. None with no users at all."""
    total = sum(users)
    if total == 0:
        return None
    arms = [(count, weight / sum(weights)) for count, weight in zip(users, weights, strict=True)]
    if min(share for _, share in arms) * total >= 5:
        statistic = sum((count - total * share) ** 2 / (total * share) for count, share in arms)
        return float(chdtrc(len(arms) - 1, statistic))
    # Chi-squared would call a 1% arm's first user a mismatch, so small counts get exact tails.
    tail = min(min(bdtr(n, total, share), bdtrc(n - 1, total, share)) for n, share in arms)
    return min(1.0, float(tail) * 2 * (len(arms) if len(arms) > 2 else 1))
