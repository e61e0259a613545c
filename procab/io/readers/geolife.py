"""The reader of the PLT files of Microsoft's GeoLife."""

import io
import itertools
from collections.abc import Iterator

import pandas as pd

from procab.io.header import apply_header
from procab.io.readers.delimited import parse_cells
from procab.io.readers.frames import from_rows
from procab.io.readers.input_file import InputFile
from procab.io.readers.text import checked_text
from procab.io.table import Table

TITLE_LINES = 6
HEADER = ["lat", "lon", "zero", "feet", "days", "date", "clock"]


def is_geolife(text: str) -> bool:
    return text[:18].casefold() == "geolife trajectory"


def read_geolife(file: InputFile) -> Iterator[Table]:
    name = file.name
    text = checked_text(file.read(), name)
    title = "".join(itertools.islice(io.StringIO(text[:4096], newline=""), TITLE_LINES))
    cells = parse_cells(text[len(title) :], name, ",", len(HEADER), TITLE_LINES)
    rows = apply_header(cells, HEADER)
    # The data set's guide gives its times as GMT.
    time = rows["date"].str.strip() + " " + rows["clock"].str.strip() + "Z"
    fixes = pd.DataFrame({"time": time, "lat": rows["lat"], "lon": rows["lon"]})
    yield from_rows(name, fixes, zone="UTC", has_crs=True)
