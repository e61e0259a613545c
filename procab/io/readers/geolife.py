"""The reader of the PLT files of Microsoft's GeoLife."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from procab.io.header import Header
from procab.io.readers.delimited import read_delimited
from procab.io.readers.input_file import InputFile
from procab.io.table import Table

HEADER = Header(["lat", "lon", "zero", "feet", "days", "date", "clock"], delimiter=",", end=6)


def is_geolife(text: str) -> bool:
    return text[:18].casefold() == "geolife trajectory"


def read_geolife(file: InputFile) -> Iterator[Table]:
    for table in read_delimited(file, HEADER):
        date, clock = (table.cells[name].cast(pa.string()) for name in ("date", "clock"))
        # The data set's guide gives its times as GMT.
        time = pc.binary_join_element_wise(date, " ", clock, "Z", "")
        cells = table.cells.select(["lat", "lon"]).add_column(0, "time", time)
        yield replace(table, cells=cells, zone="UTC", has_crs=True)
