"""Routes, matrices and matches that a driver may be given, as plain arrays.

They keep to the map as drawn and to the closures of one moment. Their costs and durations are those
of a query without a time, so they equal the answers of `predict_route` with `legal`.
"""

from typing import NamedTuple

import numpy as np

from procab._util import Bools, Floats, Ints, distances, indptr_from_sizes
from procab.api.model import Model
from procab.context import TripContext
from procab.network import PROFILES, Guidance, Network
from procab.predict import (
    Itineraries,
    Routes,
    SnapLimits,
    UnanswerableError,
    UnplacedPointError,
    are_on_map,
    join_legs,
    nearest_roads,
    states_without_ends,
)
from procab.predict.routing import (
    DESTINATION,
    ORIGIN,
    Connectors,
    RouteQueries,
    Skimmer,
)
from procab.traces import Ends, Tracks


class Positions(NamedTuple):
    """Places on the network, each a segment and an offset. A segment of -1 stands for none."""

    segment: Ints
    offset: Floats

    def take(self, rows: Ints) -> "Positions":
        return Positions(self.segment[rows], self.offset[rows])


class Table(NamedTuple):
    """The durations and lengths between points, NaN without a route; and the points' positions."""

    duration_s: Floats
    length_m: Floats
    origins: Positions
    destinations: Positions


class Matchings(NamedTuple):
    """The parts of a track that were matched without a gap.

    Attributes:
        itineraries: A route for each part.
        confidence: The mean confidence of each, from 0 to 1.
        fixes: The position of each fix.
        part: The part of each fix; -1 if it is in none.
        fix_confidence: The confidence in the road of each fix.
    """

    itineraries: Itineraries
    confidence: Floats
    fixes: Positions
    part: Ints
    fix_confidence: Floats


class Navigator:
    """Answers for one model at one moment. Points are rows of longitude and latitude.

    Args:
        model: The model, with its incidents.
        now: The Unix time whose incidents and timed restrictions are in force.
    """

    def __init__(self, model: Model, now: float) -> None:
        self._model = model._for_roads(legal=True)
        self._fitted = self._model.fitted
        self.network: Network = self._fitted.network
        self.network.require_coordinates("no point can be placed on them")
        self.costs = self._model._cost_cache.with_closures_of(now)

    @property
    def guidance(self) -> Guidance:
        return self._model._guidance

    @property
    def has_motor(self) -> bool:
        return PROFILES[self.network.profile].has_motor

    def are_on_map(self, lonlat: Floats) -> Bools:
        return are_on_map(self.network, lonlat[:, 1], lonlat[:, 0])

    def project(self, lonlat: Floats) -> Floats:
        return self.network.shapes.project(lonlat[:, 1], lonlat[:, 0])

    def routes(self, ends: Floats, alternatives: int) -> Itineraries:
        """Predict the routes of many pairs of projected points. The `row` of a leg is its pair.

        A pair without a route is left out, and `explain_failure` says why.
        """
        origin, destination = np.ascontiguousarray(ends.swapaxes(0, 1))
        queries = RouteQueries.between_points(origin, destination)
        routes, _ = self._model._route_predictor.predict(queries, self.costs, 1 + alternatives)
        straight_m = distances(origin, destination)[routes.row]
        return Itineraries.measure(self._fitted, routes, np.arange(len(routes.row) + 1), straight_m)

    def explain_failure(self, xy: Floats) -> UnanswerableError:
        """Tell why `routes` found none between two projected points."""
        for point, near in enumerate(self.nearest(xy, SnapLimits.none(2), 1)):
            if not len(near.segment):
                return UnplacedPointError(point)
        queries = RouteQueries.between_points(xy[:1], xy[1:])
        return UnanswerableError(self._model._route_predictor.predict(queries, self.costs)[1][0])

    def route_through(
        self,
        xy: Floats,
        limits: SnapLimits,
        stops: Ints,
        *,
        may_turn_round: bool,
        alternatives: int,
    ) -> Itineraries:
        """Predict the route through some projected points, with a leg between each two `stops`.

        Only a route without via points has alternatives.

        Raises:
            UnanswerableError: A point has no road, or no route passes all the points.
        """
        has_vias = len(xy) > 2
        legs = self._model._via_router.route(
            xy,
            limits,
            self.costs,
            may_turn_round=may_turn_round,
            count=1 if has_vias else 1 + alternatives,
        )
        if has_vias:
            legs = join_legs(legs, stops)
        count = len(legs.row)
        indptr = np.array([0, count]) if has_vias else np.arange(count + 1)
        straight_m = distances(xy[stops[:-1]], xy[stops[1:]])[legs.row]
        return Itineraries.measure(self._fitted, legs, indptr, straight_m)

    def table(self, lonlat: Floats, limits: SnapLimits, origins: Ints, destinations: Ints) -> Table:
        """Compute the matrix between some of the points, which are given by their indices."""
        first, last = (
            Connectors.direct(Ends.points(lonlat[rows, 1], lonlat[rows, 0]))
            for rows in (origins, destinations)
        )
        no_context = TripContext(np.full(1, np.nan), np.full(1, "", object), {})
        skimmer = Skimmer(
            self._model._cost_cache,
            first,
            last,
            no_context,
            context_costs=self.costs,
            scorer=self._model._via_router.scorer,
            limits=(limits.take(origins), limits.take(destinations)),
        )
        duration_s, length_m, _ = skimmer.rows(np.arange(len(origins)))
        ends = (Positions(*skimmer.nearest_positions(end)) for end in (ORIGIN, DESTINATION))
        return Table(duration_s, length_m, *ends)

    def nearest(self, xy: Floats, limits: SnapLimits, count: int) -> list[Positions]:
        """Find up to `count` roads near each projected point on which a route can begin."""
        network = self.network
        avoided = states_without_ends(network, self.costs.shut)
        found = nearest_roads(network, xy, limits, avoided, count)
        return [Positions(network.state_segment[each.state], each.offset) for each in found]

    def match(self, tracks: Tracks, is_stop: Bools) -> Matchings:
        """Match tracks, and cut each part's route into legs at its matched fixes that are stops."""
        from procab.matching import cut_at_fixes

        cut = cut_at_fixes(self._model._matcher.match_tracks(tracks), is_stop)
        count = len(cut.indptr) - 1
        legs = Routes(np.arange(count), np.ones(count), cut.indptr, cut.segment, cut.start, cut.end)
        return Matchings(
            Itineraries.measure(self._fitted, legs, indptr_from_sizes(cut.leg_counts)),
            cut.confidence,
            Positions(cut.fix_segment, cut.fix_offset),
            cut.fix_part,
            cut.fix_confidence,
        )
