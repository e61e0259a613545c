"""Sampling of alternatives: a multinomial logit over each driven route and some random others.

Exact learning of context would need an elimination for every combination of period, driver and
incidents. A logit over sampled alternatives needs none, and is consistent (McFadden 1978;
Frejinger, Bierlaire and Ben-Akiva 2009). The alternatives are sampled from the pooled model, so its
costs cancel against the sampling correction, and only the change of costs is left to estimate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from procab._util import (
    Floats,
    Ints,
    group_hashes,
    indptr_from_starts,
    parallel_map,
    run_in_parallel,
    run_serially,
    run_starts,
)
from procab.core.maxent import (
    FeatureMatrix,
    ObservedPaths,
    group_logsumexp,
    mean_nonzero_squares,
)
from procab.core.optim import minimise
from procab.core.paths import Walks
from procab.learn._choice_sets import count_differences, logit_sums, project_columns, scale_columns

# The estimate is consistent for any number of draws, so a large fleet makes do with few.
MIN_DRAWS_PER_PATH = 5
MAX_DRAWS_PER_PATH = 24
TARGET_TOTAL_DRAWS = 50_000
PATHS_PER_BATCH = 1000
MIN_ENTRIES_FOR_THREADS = 300_000
# Most effects are zero and a few are large, so the prior is a Student's t. Its penalty is quadratic
# for small weights, and flattens beyond the square root of this many standard deviations.
PRIOR_DEGREES_OF_FREEDOM = 3.0


@dataclass(frozen=True, eq=False)
class ChoiceSets:
    """A choice set for each observed path, with a row for each distinct route between its ends.

    Every value is relative to the route that was driven, whose own row is therefore zero.

    Attributes:
        path: The observed path that each row is an alternative to. Its rows are consecutive.
        features: The total of each feature along each route.
        state_counts: How often each route enters each state.
        utility_offset: Each route's utility under the pooled costs, with the sampling correction.
        turn_squares: The mean square of each feature on the turns that have it.
    """

    path: Ints
    features: Floats
    state_counts: sparse.csr_array
    utility_offset: Floats
    turn_squares: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.path for part in parts]),
            np.concatenate([part.features for part in parts]),
            sparse.vstack([part.state_counts for part in parts], format="csr"),
            np.concatenate([part.utility_offset for part in parts]),
            parts[0].turn_squares,
        )

    def take(self, rows: Ints) -> Self:
        return type(self)(
            self.path[rows],
            self.features[rows],
            self.state_counts[rows],
            self.utility_offset[rows],
            self.turn_squares,
        )

    @property
    def row_count(self) -> int:
        return len(self.path)

    @cached_property
    def indptr(self) -> Ints:
        """The rows of choice set `i` are `indptr[i]` to `indptr[i + 1]`."""
        return indptr_from_starts(run_starts(self.path))

    @property
    def path_of_set(self) -> Ints:
        """The observed path of each choice set."""
        return self.path[self.indptr[:-1]]

    @cached_property
    def feature_squares(self) -> Floats:
        """The mean square of each feature's differences between routes, which scales its penalty.

        It is at least that of one turn. Otherwise routes that differ in length by centimetres
        would be told apart by a vast weight, under which the sum over walks diverges.
        """
        return np.maximum(mean_nonzero_squares(self.features), self.turn_squares)

    def log_likelihoods(self, extra_cost: Floats) -> Floats:
        """Compute the log probability of each driven route, when each row costs this much more."""
        return -group_logsumexp(self.utility_offset - extra_cost, self.indptr)

    def fit(
        self,
        design: sparse.csr_array,
        penalty: Floats,
        fixed_cost: Floats,
        *,
        start: Floats | None = None,
        tolerance: float,
    ) -> Floats:
        """Estimate a weight for each column of the design, by penalised maximum likelihood.

        Args:
            design: Each row costs `design @ weights` more than under the pooled model.
            penalty: The L2 penalty that each weight's prior amounts to while the weight is small.
            fixed_cost: A further cost of each row, from effects that have been estimated already.
            start: The initial weights; zero by default.
            tolerance: The relative gain in the loss below which the search stops.
        """
        # The states along one detour have the same column, and so would get the same weight.
        csr_arrays, first, group = _merge_equal_columns(design, penalty)
        copies = np.bincount(group)
        penalty = penalty[first]
        utility_offset = self.utility_offset - fixed_cost
        # There are always two halves, so that the sums are the same on any number of threads.
        middle = np.searchsorted(self.indptr, self.row_count // 2)
        halves = self.indptr[: middle + 1], self.indptr[middle:]
        run = run_in_parallel if len(csr_arrays[1]) > MIN_ENTRIES_FOR_THREADS else run_serially

        def sum_over_sets(weights: Floats, *, squared: bool = False) -> tuple[float, Floats]:
            kernel = partial(logit_sums, *csr_arrays, utility_offset, weights, squared)
            first, second = run(*(partial(kernel, half) for half in halves))
            return first[0] + second[0], first[1] + second[1]

        def loss(weights: Floats) -> tuple[float, Floats]:
            log_normaliser, expected = sum_over_sets(weights)
            l2_gradient = penalty * weights
            scaled_squares = l2_gradient * weights / PRIOR_DEGREES_OF_FREEDOM
            prior_loss = PRIOR_DEGREES_OF_FREEDOM * (copies * np.log1p(scaled_squares)).sum() / 2
            prior_gradient = copies * l2_gradient / (1 + scaled_squares)
            return log_normaliser + prior_loss, prior_gradient - expected

        zeros = np.zeros(len(first))
        curvature = sum_over_sets(zeros, squared=True)[1] / 2 + copies * penalty
        start = zeros if start is None else start[first]
        return minimise(loss, start, 1 / curvature, tolerance=tolerance, patience=4).point[group]


def _merge_equal_columns(
    design: sparse.csr_array, penalty: Floats
) -> tuple[tuple[Ints, Ints, Floats], Ints, Ints]:
    """Replace the columns that are equal, and have the same penalty, by their sum.

    Returns:
        The CSR arrays of the merged design; the first column of each group; and each one's group.
    """
    csr_arrays = (
        design.indptr.astype(np.int64),
        design.indices.astype(np.int32, copy=False),
        design.data.astype(np.float32, copy=False),
    )
    projection = project_columns(
        *csr_arrays, np.random.default_rng(0).random(design.shape[0]), len(penalty)
    )
    # Only equal columns have the same random projection. Groups are numbered as they first occur.
    group = pd.factorize(projection + np.sqrt(penalty))[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))
    factor = np.zeros(len(group), np.float32)
    factor[first] = np.bincount(group)
    return scale_columns(*csr_arrays, factor, group.astype(np.int32)), first, group


def sample_choice_sets(
    walks: Walks,
    pooled_cost: Floats,
    features: FeatureMatrix,
    turn_squares: Floats,
    observed: ObservedPaths,
    paths: Ints,
) -> Iterator[ChoiceSets]:
    """Sample a choice set for each of `paths`, which are indices into `observed`, in batches.

    The alternatives are drawn from `walks`. If its costs are not the pooled ones, the utility
    offset corrects for the difference. `turn_squares` is as in `ChoiceSets`.
    """
    draws_per_path = int(
        np.clip(TARGET_TOTAL_DRAWS // len(observed), MIN_DRAWS_PER_PATH, MAX_DRAWS_PER_PATH)
    )
    paths = paths[np.argsort(observed.destination[paths], kind="stable")]
    extra_cost = walks.cost - pooled_cost
    graph = walks.graph
    turns = np.arange(graph.arc_count)

    def sample(batch: Ints) -> ChoiceSets:
        driven = observed.take(batch)
        routes, path, draw_ratio = _draw_distinct_routes(
            walks, driven, draws_per_path, int(batch[0])
        )

        def count(label: Ints, label_count: int) -> sparse.csr_array:
            """Count each route's turns by their label, less those of the driven route."""
            arrays = count_differences(*routes, path, label, label_count)
            return sparse.csr_array(arrays, (len(path), label_count))

        turn_counts = count(turns, graph.arc_count)
        return ChoiceSets(
            path=batch[path],
            features=turn_counts @ features.values,
            state_counts=count(graph.target, graph.size),
            utility_offset=np.log(draw_ratio) + turn_counts @ extra_cost,
            turn_squares=turn_squares,
        )

    batches = np.split(paths, np.arange(PATHS_PER_BATCH, len(paths), PATHS_PER_BATCH))
    return parallel_map(sample, batches)


def _draw_distinct_routes(
    walks: Walks, driven: ObservedPaths, draws_per_path: int, seed: int
) -> tuple[tuple[Ints, Ints, Ints], Ints, Floats]:
    """Draw routes between the ends of each driven path, add that path, and merge the duplicates.

    Returns:
        The arcs and the indptr of all routes, of which the driven ones come first, and the distinct
        ones among them. Then, for each of those: the index of its driven path; and how often it
        occurred, over how often the driven path did.
    """
    path_count = len(driven)
    path_of_draw = np.repeat(np.arange(path_count), draws_per_path)
    drawn_arcs, drawn_indptr = walks.draw(
        driven.origin[path_of_draw], driven.destination[path_of_draw], seed
    )
    # All routes together: first the driven ones, then the drawn ones.
    arcs = np.append(driven.arcs, drawn_arcs)
    indptr = np.append(driven.indptr, driven.indptr[-1] + drawn_indptr[1:])
    path_of_route = np.append(np.arange(path_count), path_of_draw)

    # The sort is stable, so a driven route comes before its duplicates and represents them.
    hashes = group_hashes(arcs, indptr)
    order = np.lexsort((hashes, path_of_route))
    duplicates_indptr = indptr_from_starts(run_starts(path_of_route[order], hashes[order]))
    distinct = order[duplicates_indptr[:-1]]
    occurrences = np.diff(duplicates_indptr)
    driven_occurrences = occurrences[distinct < path_count]
    path = path_of_route[distinct]
    return (arcs, indptr, distinct), path, occurrences / driven_occurrences[path]
