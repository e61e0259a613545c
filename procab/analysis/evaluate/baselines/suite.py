"""The baselines that take part in each task, with their settings and their names in the output."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

import numpy as np

from procab._util import Floats, Ints, Ledger, parallel_map
from procab.analysis.evaluate.baselines.action_model import train_action_model
from procab.analysis.evaluate.baselines.markov_grid import GridMarkov
from procab.analysis.evaluate.baselines.markov_history import history_counts
from procab.analysis.evaluate.baselines.max_margin import train_max_margin
from procab.analysis.evaluate.baselines.nearest_trips import NearestTrips
from procab.analysis.evaluate.baselines.planner import Planner
from procab.analysis.evaluate.baselines.predestination import Predestination
from procab.analysis.evaluate.baselines.turn_counting import negative_log_probs, turn_pseudocounts
from procab.analysis.evaluate.choice_sets import ChoiceSets
from procab.core.paths import CheapestPaths
from procab.model import FittedModel
from procab.network import Network

HISTORY_LENGTHS = (1, 2, 5, 10, 20, 100)
# A grid's side is its number of rows, and of columns.
TURN_GRID_SIDES = (1, 2, 5, 10, 40, 100, 2000)
ROUTE_GRID_SIDES = (1, 3, 5, 10)
# Routing costs one contraction of the whole map for each cell.
SLOW_ROUTE_GRID_SIDES = (30,)
DESTINATION_GRID_SIDES = (5, 10, 20, 30)
PREDESTINATION_GRID_SIDES = (40, 80)
TRAINERS = {"max_margin": train_max_margin, "action_costs": train_action_model}
# In metres or seconds. No detour is as long, and sums keep enough digits to tell routes apart.
REPAIR_SURCHARGE = 1e5

# Takes origin and destination states. Returns the turns of a route for each pair.
Router = Callable[[Ints, Ints], list[Ints]]


class Baselines:
    """The baselines that can be built from a model's training data, by task.

    Each method that yields pairs gives the baseline's name first. `include_slow` adds the trained
    planners and the finest grid for routes.
    """

    def __init__(
        self, model: FittedModel, jobs: int | None, ledger: Ledger, *, include_slow: bool
    ) -> None:
        network = model.network
        hierarchy = model.walks.hierarchy
        paths = model.training.paths
        self._model = model
        self._include_slow = include_slow
        self._grid_model = cache(partial(GridMarkov, model))
        self._has_paths = len(paths) > 0
        self._pseudocounts = turn_pseudocounts(network)
        smoothed_counts = model.training.turn_counts + self._pseudocounts
        self._counting_cost = negative_log_probs(network.turns, smoothed_counts)
        _, to_segment = network.turn_segments
        self._untrained = {
            "shortest": Planner(
                hierarchy, _avoiding_repairs(network, network.shapes.length[to_segment])
            ),
            "fastest": Planner(
                hierarchy, _avoiding_repairs(network, network.free_flow_s[to_segment])
            ),
        }
        # Without lengths, the shortest route has the fewest links, and no route is the fastest.
        if not network.has_lengths:
            del self._untrained["fastest"]
        self._trained: dict[str, Planner] = {}
        if model.is_shared:
            ledger.note(
                "Most baselines are missing, as they learn from the trips in the model's private "
                "file. Without it, trips that the model was fitted on are not left out either."
            )
        elif not self._has_paths:
            ledger.note(
                "This model file has no training routes, which most baselines learn from. "
                "Fit it again to compare with those baselines."
            )
        elif include_slow:
            ledger.progress("Training the baselines", 0, None)
            planners = parallel_map(
                lambda train: train(network, hierarchy, paths), TRAINERS.values(), jobs
            )
            self._trained = dict(zip(TRAINERS, planners, strict=True))

    def deterministic_turn_scores(self, choices: ChoiceSets) -> Iterator[tuple[str, Floats]]:
        """Score the options with each baseline that only ranks them."""
        for name, planner in self._untrained.items():
            yield name, planner.scores(choices)
        if self._trained:
            yield "max_margin", self._trained["max_margin"].scores(choices)

    def probabilistic_turn_scores(self, choices: ChoiceSets) -> Iterator[tuple[str, Floats]]:
        """Score the options with each baseline that gives them probabilities."""
        pseudocounts = self._pseudocounts[choices.options]
        if self._trained:
            yield "action", self._trained["action_costs"].scores(choices)
        yield "turn_counting", -self._counting_cost[choices.options]
        yield "random", np.log(pseudocounts)
        if self._has_paths:
            graph = self._model.network.turns
            paths = self._model.training.paths
            for length, exact, backoff in history_counts(graph, paths, choices, HISTORY_LENGTHS):
                yield f"markov_history_{length}", np.log(pseudocounts + exact)
                yield f"markov_history_{length}_reducing", np.log(pseudocounts + backoff)
        for name, markov in self._grid_models(TURN_GRID_SIDES):
            yield name, markov.scores(choices)

    def routers(self) -> Iterator[tuple[str, Router]]:
        for name, planner in (self._untrained | self._trained).items():
            yield name, planner.walk_list
        if self._trained:
            yield "action", self._trained["action_costs"].most_probable_walks
        counting = CheapestPaths(self._model.walks.hierarchy, self._counting_cost)
        yield "turn_counting", counting.walk_list
        sides = ROUTE_GRID_SIDES + SLOW_ROUTE_GRID_SIDES if self._include_slow else ROUTE_GRID_SIDES
        for name, markov in self._grid_models(sides):
            yield name, markov.routes

    def destination_models(self) -> Iterator[tuple[str, GridMarkov]]:
        return self._grid_models(DESTINATION_GRID_SIDES)

    @cached_property
    def predestinations(self) -> dict[str, Predestination]:
        """These are kept, since two tasks use them and their driving times are slow to compute."""
        sides = PREDESTINATION_GRID_SIDES if self._has_paths else ()
        return {f"predestination_{n}x{n}": Predestination(self._model, n) for n in sides}

    @cached_property
    def nearest_trips(self) -> NearestTrips | None:
        """The nearest-neighbour baseline, if the model knows which trip ended where."""
        return NearestTrips(self._model) if len(self._model.trip_ends.trip) else None

    def _grid_models(self, sides: tuple[int, ...]) -> Iterator[tuple[str, GridMarkov]]:
        if self._has_paths and self._model.network.has_coordinates:
            for side in sides:
                yield f"markov_grid_{side}x{side}", self._grid_model(side)


def _avoiding_repairs(network: Network, cost: Floats) -> Floats:
    """Surcharge the repairs, which no router knows, so that only a trip that must use one does."""
    provenance = network.provenance
    enters_repair = provenance.segment_repair[network.turn_segments[1]] >= 0
    surcharged: Floats = cost + REPAIR_SURCHARGE * (enters_repair | (provenance.turn_repair >= 0))
    return surcharged
