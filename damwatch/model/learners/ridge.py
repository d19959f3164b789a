"""Robust Bayesian ridge regression, with a prior variance for each block of terms."""

from typing import NamedTuple

import numpy as np

from damwatch.model import Array

ROUNDS, REWEIGH_EVERY = 12, 4
# Whitened residuals are not quite independent, so each counts for this share of a reading.
INFORMATION = 0.5
# Each block's prior is drawn towards a small one, with the weight of half a term.
HYPER_WEIGHT, HYPER_SIZE = 0.5, 0.1


class Ridge(NamedTuple):
    slopes: Array
    covariance: Array
    scatter: float  # the variance that is left
    weights: Array  # of each row
    penalty: Array  # of each term: added to the diagonal of the weighted Gram matrix


def regress(terms: Array, y: Array, block_of: np.ndarray, shares: Array, outlier: float) -> Ridge:
    """The priors follow MacKay's evidence updates, and the rows have Huber's weights beyond
    `outlier` robust deviations. A term's prior is its block's times its share.

    The first term is the constant, and is not shrunk.
    """
    first = 1 / np.maximum(np.bincount(block_of, shares * (terms**2).mean(0)), 1e-3)
    priors, weights, scatter = first.copy(), np.ones(len(y)), 0.1 * y.var() + 1e-9
    for step in range(ROUNDS):
        if step % REWEIGH_EVERY == 0:
            scaled = terms * np.sqrt(weights)[:, None]
            gram, moment = scaled.T @ scaled, (weights * y) @ terms
        penalty = scatter / INFORMATION / (priors[block_of] * shares)
        inverse = np.linalg.inv(gram + np.diag(penalty))
        slopes = inverse @ moment
        used = np.clip(1 - inverse.diagonal() * penalty, 1e-9, 1)
        sizes = np.bincount(block_of, slopes**2 / shares)
        sizes += HYPER_WEIGHT * HYPER_SIZE * first * scatter / INFORMATION
        priors[1:] = np.clip(sizes / (np.bincount(block_of, used) + HYPER_WEIGHT), 1e-9, 1e3)[1:]
        errors, free = np.abs(y - terms @ slopes) + 1e-12, max(len(y) - used.sum(), 1)
        scatter = weights @ errors**2 / free + 1e-9
        if (step + 1) % REWEIGH_EVERY == 0 and step + 1 < ROUNDS:
            usual = 1.4826 * np.median(errors) * np.sqrt(len(y) / free)
            weights = np.minimum(1, outlier * usual / errors)
    return Ridge(slopes, inverse * scatter, float(scatter), weights, penalty)
