"""Estimate the normaliser of a reranked distribution from a sample of its routes."""

import numpy as np

from procab._util import Floats, Ints, group_ids


def estimate_log_normalisers(
    log_prob: Floats, inclusion_probability: Floats, rerank_score: Floats, indptr: Ints
) -> Floats:
    """Estimate the log mean of `exp(rerank_score)` over all routes between two states.

    `indptr` groups the sampled routes by their two states. These routes count exactly. The mean
    over the others is estimated from the sample, with weights from the inverse inclusion
    probabilities (Horvitz-Thompson).
    """
    group = group_ids(indptr)
    probability = np.exp(log_prob)
    max_score = np.maximum.reduceat(rerank_score, indptr[:-1])
    factor = np.exp(rerank_score - max_score[group])
    sampled_sum = np.bincount(group, probability * factor)

    # The probability of the unsampled routes that each sampled one represents.
    represented = probability * (1 / inclusion_probability - 1) + 1e-300
    unsampled_mean = np.bincount(group, factor * represented) / np.bincount(group, represented)
    unsampled_probability = np.maximum(1 - np.bincount(group, probability), 0)
    log_sums: Floats = max_score + np.log(sampled_sum + unsampled_probability * unsampled_mean)
    return log_sums
