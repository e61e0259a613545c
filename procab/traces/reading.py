"""The user's options for reading logs."""

from dataclasses import dataclass
from numbers import Real

from procab._util import ArgumentError, option
from procab.io import ColumnSpec, parse_crs, parse_zone


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Options for reading logs and queries whose columns, times or coordinates are ambiguous.

    Pass one as `reading=` to any function that reads traces or queries. Most inputs need none:
    procab recognises the usual column names and time formats by itself. All arguments are
    keywords.

    Attributes:
        columns: Which column holds what. Either a mapping from roles to column names, such as
            `{"lat": "Breite", "lon": "Länge"}`, where roles that are left out are still found by
            their usual names; or, for a file without a header, a list with the role of each column
            in order, and `"-"` for a column to skip. The main roles in a log are `lat`, `lon`,
            `time`, `date`, `vehicle`, `trip` and `occupied`. In a mapping, `"-"` says that no
            column has the role, as in `{"trips": "-"}`.
        timezone: The IANA name of the time zone of times that have no UTC offset, such as
            `"Europe/Lisbon"`. By default it is the zone at the place of the data.
        time_format: A `strptime` pattern, such as `"%d/%m/%Y %H:%M:%S"`. It is needed only where
            the times do not show the order of day and month, or have an unusual form. For times
            that are numbers it may be their unit: `"ns"`, `"us"`, `"ms"`, `"s"`, `"min"`, `"h"` or
            `"days"`.
        crs: The coordinate reference system of input that declares none, such as `"EPSG:25832"`.
            By default coordinates are WGS 84 degrees.
        swap_axes: Whether the latitudes stand where the longitudes belong and the other way round,
            as in `POINT (41.15 -8.61)` for Porto.
        min_stop: The seconds that a vehicle must spend in one place for its trip to end. It
            applies only to logs without a `trip` or an `occupied` column.

    Raises:
        ArgumentError: If `timezone` or `crs` is unknown, or `min_stop` is not a positive number.

    Examples:
        Read a log whose columns have German names, and whose times are local:

        >>> log = pd.DataFrame(
        ...     {
        ...         "Zeit": ["01.02.2024 11:00:00", "01.02.2024 11:00:15"],
        ...         "Breite": [52.520, 52.521],
        ...         "Länge": [13.405, 13.406],
        ...     }
        ... )
        >>> reading = procab.Reading(
        ...     columns={"time": "Zeit", "lat": "Breite", "lon": "Länge"},
        ...     time_format="%d.%m.%Y %H:%M:%S",
        ...     timezone="Europe/Berlin",
        ... )
        >>> procab.segment(log, reading=reading)["time"].iloc[0]
        Timestamp('2024-02-01 10:00:00+0000', tz='UTC')

        With a longer `min_stop`, fewer halts end a trip:

        >>> def count_trips(min_stop):
        ...     ledger = procab.Ledger()
        ...     reading = procab.Reading(min_stop=min_stop)
        ...     procab.segment("data/test.csv", reading=reading, ledger=ledger)
        ...     return ledger.trips.read
        >>> count_trips(min_stop=3600) < count_trips(min_stop=240)
        True
    """

    columns: ColumnSpec | None = None
    timezone: str | None = None
    time_format: str | None = None
    crs: str | None = None
    swap_axes: bool = False
    min_stop: float = 240.0

    def __post_init__(self) -> None:
        if self.timezone is not None:
            parse_zone(self.timezone)
        if self.crs is not None:
            parse_crs(self.crs)
        if not (isinstance(self.min_stop, Real) and self.min_stop > 0):
            raise ArgumentError(
                f"{option('min_stop', self.min_stop)} is not allowed. "
                "It must be a positive number of seconds."
            )
