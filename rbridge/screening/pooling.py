"""p-values from a few permutations of many taxa.

A taxon's own permutations cannot give a p-value below 1 / permutations, which no correction for hundreds of taxa
survives. So each statistic is measured against its own taxon's permutations, and the scores of all taxa form one
null. The real outcome is scored exactly as each permutation is, so under the null it is one among equals.
"""

import numpy as np

_LEAST_SPREAD = 0.2  # half a chi-square's on this scale: a nearly constant statistic must not flood the tail
_TAIL_SIZE = 50
_TIE = 1e-4  # the same split of the samples gives the same fit only to within the optimiser's tolerance


def standard_scores(statistics: np.ndarray) -> np.ndarray:
    """Each row's distance from the other rows, in their standard deviations, column by column.

    Cube roots of chi-square variables are nearly normal, whatever their scale and degrees of freedom.
    """
    roots = np.cbrt(statistics)
    known = ~np.isnan(roots)
    with np.errstate(invalid="ignore", divide="ignore"):
        count = known.sum(axis=0)
        deviations = roots - np.nansum(roots, axis=0) / count
        from_others = deviations * count / (count - 1)
        variances = (np.nansum(deviations**2, axis=0) - deviations * from_others) / (count - 2)
        return from_others / np.sqrt(np.maximum(variances, _LEAST_SPREAD**2))


def pooled_p_values(observed: np.ndarray, permuted: np.ndarray) -> np.ndarray:
    """The share of all scores, the real one included, that reach each real score.

    Beyond the largest permuted score, the p-value follows a power law fitted to the null's tail. That decays more
    slowly than the tail itself, and changes no decision at a level that the permutations can resolve.
    """
    null = np.sort(permuted[~np.isnan(permuted)])
    reached = len(null) - np.searchsorted(null, observed - _TIE)
    # Adding the count's own standard error keeps a lucky seed from making a discovery.
    guarded = 1 + reached + np.sqrt(reached * (1 - reached / max(len(null), 1)))
    p_values = np.where(np.isnan(observed), np.nan, guarded / (1 + len(null)))
    tail = null[-1 - min(_TAIL_SIZE, len(null) // 10) :]
    if len(tail) > 5 and 0 < tail[0] < tail[-1] - _TIE:
        beyond = (reached == 0) & ~np.isnan(observed)
        exponent = 1 / np.log(tail[1:] / tail[0]).mean()
        p_values[beyond] *= (observed[beyond] / tail[-1]) ** -min(exponent, tail[-1] ** 2)
    return p_values
