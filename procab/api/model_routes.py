"""The methods of `Model` for origins and destinations: routes, flows and matrices."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from procab._util import Ledger
from procab.api.accounting import concat_batches
from procab.api.arguments import TableLike
from procab.api.model_base import ModelBase
from procab.api.points import Point
from procab.api.routing import answer_query, answer_table
from procab.io import ColumnSpec, gpd, pd
from procab.traces import Reading


class RouteMethods(ModelBase):
    """Answers queries, tables of demand and tables of places."""

    def predict_route(
        self,
        origin: Point | str,
        destination: Point | str,
        *,
        time: str | datetime | None = None,
        vehicle: str | None = None,
        context: Mapping[str, str] | None = None,
        alternatives: int = 0,
        zones: TableLike | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Predict the route that a driver will take between two points, links, nodes or zones.

        Args:
            origin: `(lat, lon)`; a shapely point, whose x is the longitude; or text such as
                "link:12", "node:5" or "zone:Harbour".
            destination: Given like `origin`.
            time: The departure. Without an offset it is local time. None uses the costs that hold
                at any time, never the clock.
            vehicle: The id of a vehicle in the training logs, to use its habits.
            context: Values of the context columns that the model was fitted with.
            alternatives: How many other routes to add after each best one, up to 20.
            zones: Where the zones are: a file or DataFrame like the `places` of `matrix`.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: Its `timezone` and `time_format` apply to `time`.
            ledger: Receives notes on a vehicle or context that the model does not know.

        Returns:
            The best route and then any alternatives, with the columns of `predict_routes`.

        Raises:
            ArgumentError: An end is malformed, `alternatives` is out of range, or the model has
                no such context column.

        Examples:
            >>> route = model.predict_route((36.004, -40.005), (35.996, -39.994)).iloc[0]
            >>> route.geometry.geom_type, bool(route.length_m > 1000)
            ('LineString', True)
            >>> from shapely import Point
            >>> same = model.predict_route(Point(-40.005, 36.004), Point(-39.994, 35.996)).iloc[0]
            >>> same.roads == route.roads
            True
        """
        routes = answer_query(
            self,
            origin,
            destination,
            time=time,
            vehicle=vehicle,
            context=context,
            alternatives=alternatives,
            zones=zones,
            legal=legal,
            reading=reading,
            ledger=ledger or Ledger(),
        )
        return routes.to_frame(ignore_index=True)

    def predict_routes(
        self,
        queries: TableLike,
        *,
        alternatives: int = 0,
        zones: TableLike | None = None,
        legal: bool = False,
        columns: ColumnSpec | None = None,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Predict the route for each row of a table of origins and destinations.

        Args:
            queries: A file or DataFrame with `from_lat`, `from_lon`, `to_lat` and `to_lon`, and
                optionally `id`, `time` or `period`, `vehicle`, `from_heading` and context columns.
                An end may be `from_link`, `from_node` or `from_zone` instead, and likewise `to_`. A
                DataFrame may have shapely points in `origin` and `destination`.
            alternatives: How many other routes to add after each best one, up to 20.
            zones: Where the zones are: a file or DataFrame like the `places` of `matrix`.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            columns: The queries' column for each role, such as `{"from_lat": "y0"}`. It overrides
                `reading.columns`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            A line for each route, with `id`, `rank` (1 for the best), `probability`, `length_m`,
            `duration_s` (the median from door to door), `duration_low_s` and `duration_high_s` (its
            80% interval), `roads` (names), `ways` (ids), `repairs` (the `id`, `kind` and `name` of
            each that it uses), `from_distance_m` and `to_distance_m` (how far it begins and ends
            from the query's points), `error`, and the query's other columns.

        Raises:
            InputError: The queries cannot be read.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> routes = model.predict_routes("data/queries.csv", alternatives=1)
            >>> routes["rank"].head(2).tolist()
            [1, 2]
        """
        return concat_batches(
            self.stream_routes(
                queries,
                alternatives=alternatives,
                zones=zones,
                legal=legal,
                columns=columns,
                reading=reading,
                jobs=jobs,
                ledger=ledger,
            )
        )

    def stream_routes(
        self,
        queries: TableLike,
        *,
        alternatives: int = 0,
        zones: TableLike | None = None,
        legal: bool = False,
        columns: ColumnSpec | None = None,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[gpd.GeoDataFrame]":
        """Predict routes like `predict_routes`, a batch of queries at a time.

        Args:
            queries: A file or DataFrame with `from_lat`, `from_lon`, `to_lat` and `to_lon`, and
                optionally `id`, `time` or `period`, `vehicle`, `from_heading` and context columns.
                An end may be `from_link`, `from_node` or `from_zone` instead, and likewise `to_`. A
                DataFrame may have shapely points in `origin` and `destination`.
            alternatives: How many other routes to add after each best one, up to 20.
            zones: Where the zones are: a file or DataFrame like the `places` of `matrix`.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            columns: The queries' column for each role, such as `{"from_lat": "y0"}`. It overrides
                `reading.columns`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            jobs: The number of threads. None or -1 uses all cores. The result is the same for any
                number.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            An iterator of GeoDataFrames, with the rows of `predict_routes` in order.

        Raises:
            InputError: The queries cannot be read.
            ArgumentError: An argument has the wrong type or is out of range.

        Examples:
            >>> sum(len(batch) for batch in model.stream_routes("data/queries.csv"))
            5
        """
        routes = answer_table(
            self,
            queries,
            alternatives=alternatives,
            zones=zones,
            legal=legal,
            columns=columns,
            reading=reading,
            jobs=jobs,
            ledger=ledger or Ledger(),
        )
        return (batch.to_frame() for batch in routes)

    def flows(
        self,
        queries: TableLike,
        *,
        zones: TableLike | None = None,
        through: int | str | Iterable[int | str] | None = None,
        legal: bool = False,
        columns: ColumnSpec | None = None,
        reading: Reading | None = None,
        ledger: Ledger | None = None,
    ) -> "gpd.GeoDataFrame":
        """Assign a table of demand to the network, and give the expected trips on each segment.

        Each row's trips are shared among all its routes by their probabilities (stochastic
        assignment). Costs do not respond to the traffic.

        Args:
            queries: A table like that of `predict_routes`. Its column `trips` says how often each
                trip is made. Without one, a column such as `vehicles` does, or else each row counts
                once. `columns={"trips": "-"}` says that no column does.
            zones: Where the zones are: a file or DataFrame like the `places` of `matrix`.
            through: Count only the trips that drive on any of these ways or links (select-link
                analysis). "WAY:FROM_NODE:TO_NODE" is one direction between two junctions.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            columns: The queries' column for each role, such as `{"from_lat": "y0"}`. It overrides
                `reading.columns`.
            reading: How to read input that does not explain itself: columns, time zone, coordinate
                system.
            ledger: Receives the counts of what was used and dropped, the notes and the progress.

        Returns:
            A line for each directed segment with traffic: `id`, `trips`, `way`, `from_node`,
            `to_node`, `name` and `length_m`. With a `baseline` there are also `before` and
            `change`. Queries without a route come last, with `unserved` and `error`.

        Raises:
            InputError: The queries cannot be read, or do not show which column is the demand.
            ArgumentError: A way of `through` is not on the map.

        Examples:
            >>> flows = model.flows("data/queries.csv")
            >>> busiest = flows.nlargest(1, "trips").iloc[0]
            >>> changed = model.with_incidents(close=busiest.way).flows("data/queries.csv")
            >>> bool(changed["change"].min() < 0)
            True
        """
        from procab.api.flows import assign_flows

        model = self._for_roads(legal=legal)
        return assign_flows(
            model._cost_cache,
            model._baseline_costs,
            queries,
            zones=zones,
            through=through,
            columns=columns,
            reading=reading,
            ledger=ledger or Ledger(),
        )

    def matrix(
        self,
        places: TableLike,
        to: TableLike | None = None,
        *,
        time: str | datetime | None = None,
        period: str | None = None,
        vehicle: str | None = None,
        context: Mapping[str, str] | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "pd.DataFrame":
        """Compute the duration, the length and the logsum between all pairs of places.

        Args:
            places: A file or DataFrame with `id`, and `lat` and `lon`, `node`, `link` or polygons.
            to: The destinations, if they are not `places` too.
            time: The departure, as for `predict_route`.
            period: The name of a period of the week, in the place of `time`.
            vehicle: The id of a vehicle in the training logs, to use its preferences.
            context: Values of the context columns that the model was fitted with.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read the places, if they do not explain themselves.
            jobs: The number of threads. None or -1 uses all cores.
            ledger: Receives the notes and the progress.

        Returns:
            A row for each pair of `from` and `to`, with the likeliest route's `duration_s` and
            `length_m`, and the `logsum` over all routes. They are NaN without a route. With a
            `baseline` each also has a column such as `logsum_before`, and there is `logsum_change`.

        Raises:
            InputError: The places cannot be read, or none is on the map.
            ArgumentError: The time is unreadable, or the model has no such period or context.

        Examples:
            >>> places = pd.DataFrame({"id": ["a", "b"], "lat": 36.0, "lon": [-40.01, -39.99]})
            >>> model.matrix(places).pivot(index="from", columns="to", values="logsum").shape
            (2, 2)
        """
        return concat_batches(
            self.stream_matrix(
                places,
                to,
                time=time,
                period=period,
                vehicle=vehicle,
                context=context,
                legal=legal,
                reading=reading,
                jobs=jobs,
                ledger=ledger,
            )
        )

    def stream_matrix(
        self,
        places: TableLike,
        to: TableLike | None = None,
        *,
        time: str | datetime | None = None,
        period: str | None = None,
        vehicle: str | None = None,
        context: Mapping[str, str] | None = None,
        legal: bool = False,
        reading: Reading | None = None,
        jobs: int | None = None,
        ledger: Ledger | None = None,
    ) -> "Iterator[pd.DataFrame]":
        """Compute the rows of `matrix`, a few origins at a time.

        Args:
            places: A file or DataFrame with `id`, and `lat` and `lon`, `node`, `link` or polygons.
            to: The destinations, if they are not `places` too.
            time: The departure, as for `predict_route`.
            period: The name of a period of the week, in the place of `time`.
            vehicle: The id of a vehicle in the training logs, to use its preferences.
            context: Values of the context columns that the model was fitted with.
            legal: Keep to the map as drawn, and use none of the model's `repairs`.
            reading: How to read the places, if they do not explain themselves.
            jobs: The number of threads. None or -1 uses all cores.
            ledger: Receives the notes and the progress.

        Returns:
            An iterator of DataFrames, with the rows of `matrix` in order.

        Raises:
            InputError: The places cannot be read, or none is on the map.
            ArgumentError: The time is unreadable, or the model has no such period or context.

        Examples:
            >>> places = pd.DataFrame({"id": ["a", "b"], "lat": 36.0, "lon": [-40.01, -39.99]})
            >>> sum(len(batch) for batch in model.stream_matrix(places))
            4
        """
        from procab.api.matrices import stream_matrix

        return stream_matrix(
            self._for_roads(legal=legal),
            places,
            to,
            time=time,
            period=period,
            vehicle=vehicle,
            context=context,
            reading=reading,
            jobs=jobs,
            ledger=ledger,
        )
