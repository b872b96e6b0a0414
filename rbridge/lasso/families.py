"""What each family makes of its linear predictors, which are samples × links × lambdas."""

import numpy as np

from rbridge.data.scores import poisson_deviance

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")


def means(family: str, links: np.ndarray) -> np.ndarray:
    """Expected values or probabilities, in the same shape."""
    if family == "gaussian":
        return links
    if family == "poisson":
        return np.exp(links)
    if family == "binomial":
        return 1 / (1 + np.exp(np.minimum(-links, 700.0)))
    odds = np.exp(links - links.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def likeliest_classes(links: np.ndarray) -> np.ndarray:
    """Positions among the classes, as samples × lambdas. A tie goes to the first."""
    return (links[:, 0] > 0).astype(np.intp) if links.shape[1] == 1 else links.argmax(axis=1)


def deviances(family: str, y: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Exact deviances, as samples × lambdas."""
    if family == "gaussian":
        return (y[:, None] - links[:, 0]) ** 2
    if family == "poisson":
        return poisson_deviance(y, links[:, 0])
    if family == "binomial":
        against = (1 - 2 * y[:, None]) * links[:, 0]
        return 2 * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))  # logaddexp does not vectorise
    return 2 * (np.logaddexp.reduce(links, axis=1) - links[np.arange(len(y)), y.astype(np.intp)])
