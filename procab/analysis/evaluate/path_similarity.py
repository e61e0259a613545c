"""Edit distance and BLEU of predicted paths, as Zhao and Liang (2023) use them for routes.

Drivers between the same two links take different paths, so a prediction is compared with every
observed path that has its first and last link. Those are its references.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from procab._util import Floats, Ints, group_ids, group_pairs, indptr_from_sizes
from procab.analysis.evaluate._levenshtein import levenshtein

MAX_NGRAM = 4
# An order of n-grams without a match counts as this many (Chen and Cherry 2014, method 1).
NO_MATCH_COUNT = 0.1


def path_similarity(predicted: Sequence[Ints], observed: Sequence[Ints]) -> tuple[Floats, Floats]:
    """Compute the edit distance and the BLEU score of each predicted path.

    A path is an array of links. Each predicted path must share its ends with an observed one.

    Returns:
        The least Levenshtein distance to a reference, over that reference's length and at most 1;
        and the sentence BLEU against all references (Papineni et al. 2002).
    """
    if not len(predicted):
        return np.zeros(0), np.zeros(0)
    candidates, candidate_of_path = _distinct(predicted)
    references, _ = _distinct(observed)
    paths = [*candidates, *references]
    sizes = np.array([len(path) for path in paths])
    links = np.concatenate(paths)
    indptr = indptr_from_sizes(sizes)
    ends = links[indptr[:-1]] * (links.max() + 1) + links[indptr[1:] - 1]
    distinct_ends, ends_id = np.unique(ends, return_inverse=True)

    # Both lists are sorted by their ends, so each candidate's pairs are consecutive.
    count = len(candidates)
    bounds = np.arange(len(distinct_ends) + 1)
    candidate, reference, _ = group_pairs(
        np.searchsorted(ends_id[:count], bounds), np.searchsorted(ends_id[count:], bounds)
    )
    reference += count
    first_pair = np.searchsorted(candidate, np.arange(count))

    edits = levenshtein(links, indptr, candidate, reference)
    edit_distance = np.minimum.reduceat(edits / sizes[reference], first_pair).clip(max=1)

    # The brevity penalty goes by the reference nearest in length, and the shorter of two such.
    nearest_first = np.lexsort(
        (sizes[reference], np.abs(sizes[reference] - sizes[candidate]), candidate)
    )
    length_ratio = sizes[reference[nearest_first[first_pair]]] / sizes[:count]
    log_penalty = np.minimum(1 - length_ratio, 0)
    log_precision = np.log(_ngram_precisions(links, indptr, ends_id, count)).mean(axis=0)
    bleu = np.exp(log_penalty + log_precision)
    return edit_distance[candidate_of_path], bleu[candidate_of_path]


def _distinct(paths: Sequence[Ints]) -> tuple[list[Ints], Ints]:
    """List the distinct paths, sorted by their ends, and give each path's index among them."""
    keys = [path.tobytes() for path in paths]
    path_of_key = dict(zip(keys, paths, strict=True))
    ordered = sorted(path_of_key, key=lambda key: (path_of_key[key][0], path_of_key[key][-1]))
    index_of_key = {key: index for index, key in enumerate(ordered)}
    return [path_of_key[key] for key in ordered], np.array([index_of_key[key] for key in keys])


def _ngram_precisions(links: Ints, indptr: Ints, ends_id: Ints, candidate_count: int) -> Floats:
    """Compute BLEU's modified precision, with a row for each order and a column for each candidate.

    The paths after the candidates are the references. An n-gram matches at most as often as it
    occurs in one reference with the same ends.
    """
    path_count = len(indptr) - 1
    path = group_ids(indptr)
    start = np.arange(len(links))
    # An n-gram's id begins as that of its path's ends, so it matches only among those paths.
    ngram = ends_id[path]
    precisions = np.empty((MAX_NGRAM, candidate_count))
    for offset in range(MAX_NGRAM):
        fits = start + offset < indptr[path[start] + 1]
        start = start[fits]
        extended = ngram[fits] * (links.max() + 1) + links[start + offset]
        ngram, _ = pd.factorize(extended)
        keys, times = np.unique(ngram * path_count + path[start], return_counts=True)
        ngram_of_key, path_of_key = np.divmod(keys, path_count)
        is_reference = path_of_key >= candidate_count
        allowed = np.zeros(len(start), np.int64)
        np.maximum.at(allowed, ngram_of_key[is_reference], times[is_reference])
        matches = np.bincount(path_of_key, np.minimum(times, allowed[ngram_of_key]), path_count)
        ngram_counts = np.maximum(np.diff(indptr) - offset, 1)
        precisions[offset] = (np.maximum(matches, NO_MATCH_COUNT) / ngram_counts)[:candidate_count]
    return precisions
