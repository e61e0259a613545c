"""The reader of JSON and GeoJSON, as one document or as one on each line."""

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from procab._util import InputError, Ints
from procab.io.columns import Schema
from procab.io.files import check_table_size
from procab.io.header import WrongColumnsError
from procab.io.readers.frames import from_rows
from procab.io.readers.input_file import InputFile
from procab.io.readers.text import MAX_NESTING_DEPTH, checked_text
from procab.io.table import Table

if TYPE_CHECKING:
    from geopandas import GeoSeries

# GeoJSON text sequences put a record separator before each feature.
DOCUMENT_SEPARATOR = re.compile(r"[\s\x1e,]*")
GEOMETRY_ERRORS = ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError
Fields = dict[str, Any]


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])', text))


def json_documents(text: str, name: str, problem: str) -> Iterator[tuple[int, Any]]:
    """Yield (first line number, document) for each JSON document in a text.

    `problem` ends the message about an invalid one, and may have {} for the parser's reason.
    Unlike orjson, the standard parser keeps every digit of a long id, and takes Python's NaN.
    """
    parse = json.JSONDecoder().raw_decode
    line = 1
    start = end = 0
    has_surrogates = re.search(r"\\u[dD][89a-fA-F]", text)
    while (gap := DOCUMENT_SEPARATOR.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            document, end = parse(text, start)
            if has_surrogates:  # An unpaired one fails here, and not when results are written.
                json.dumps(document, ensure_ascii=False).encode()
        except RecursionError as error:
            raise _too_deep_error(name) from error
        except ValueError as error:
            raise InputError(f"{name}, line {line} {problem.format(error)}") from error
        yield line, document


def read_json(file: InputFile) -> Iterator[Table]:
    """Read a table with a row for each record or feature; no table if there are none."""
    text = checked_text(file.read(), file.name)
    documents = list(
        json_documents(text, file.name, "begins JSON that is not valid ({}). Mend it.")
    )
    yield from _tables(documents, file.name, file.schema, len(text), keep_lines=False)


def parse_json_line(line: str) -> Fields | None:
    """Parse a line of a stream as a JSON object; None if it is not one."""
    try:
        document = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def table_from_documents(documents: list[Any], lines: Ints, name: str, schema: Schema) -> Table:
    """Make a table of the records in a stream's documents. Each row has the line of its own."""
    numbered = list(zip(lines.tolist(), documents, strict=True))
    if tables := _tables(numbered, name, schema, 0, keep_lines=True):
        return tables[0]
    raise InputError(f"{name} has a line without records.")


def _tables(
    documents: list[tuple[int, Any]], name: str, schema: Schema, size: int, *, keep_lines: bool
) -> list[Table]:
    records = []
    row_numbers = []
    declared_crs = []
    unit = "line"
    for line, document in documents:
        found = _records_in(document)
        if found is None:
            found = [document]
        else:
            unit = "record"
        if not all(isinstance(record, dict) for record in found):
            raise WrongColumnsError(
                f"{name}, line {line} is JSON, but holds no object or list of objects."
            )
        records += found
        row_numbers += [line] * len(found)
        declared_crs.append(document.get("crs") if isinstance(document, dict) else None)
    if not records:
        return []

    # Several documents may share a line.
    if not keep_lines and (unit == "record" or len(set(row_numbers)) < len(row_numbers)):
        unit = "record"
        row_numbers = list(range(1, len(records) + 1))
    rows = _to_frame([_fields(record, name, schema) for record in records], name, size)
    rows = rows.set_axis(row_numbers)
    if any(map(_has_geometry, records)):
        locations = [f"{unit} {number}" for number in row_numbers]
        geometry = _parse_geometry(records, name, locations, _epsg_code(declared_crs, name))
        return [from_rows(name, rows, unit=unit, geometry=geometry.to_numpy(), crs=geometry.crs)]
    return [from_rows(name, rows, unit=unit)]


def _records_in(document: Any) -> list[Any] | None:
    """Return the records in a list, a FeatureCollection or a wrapper; None for anything else.

    In a wrapper such as {"id": 7, "data": [...]}, the plain fields are added to every record.
    """
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    if document.get("type") == "FeatureCollection":
        features = document.get("features")
        return features if isinstance(features, list) else [features]
    lists = [
        value
        for value in document.values()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    # A fix may have a list of its own, such as the satellites in view.
    if len(lists) != 1 or _has_geometry(document) or _has_latitude(document):
        return None
    shared = {key: value for key, value in document.items() if not isinstance(value, list | dict)}
    return [shared | each if isinstance(each, dict) else each for each in lists[0]]


def _has_latitude(document: Fields) -> bool:
    inner = (key for value in document.values() if isinstance(value, dict) for key in value)
    return any(re.search(r"(?i)lat(?:itude)?$|^y$", key) for key in (*document, *inner))


def _is_feature(record: Fields) -> bool:
    return record.get("type") == "Feature" or record.keys() >= {"geometry", "properties"}


def _has_geometry(record: Fields) -> bool:
    return _is_feature(record) or isinstance(record.get("geometry"), dict)


def _fields(record: Fields, name: str, schema: Schema) -> Fields:
    """Return the flattened fields of a record, without its geometry."""
    if _is_feature(record):
        own_id = {"id": record["id"]} if "id" in record and "id" in schema.names else {}
        properties = record.get("properties")
        record = own_id | (properties if isinstance(properties, dict) else {})
    elif _has_geometry(record):
        record = {key: value for key, value in record.items() if key != "geometry"}
    return dict(_flatten(record, "", MAX_NESTING_DEPTH, name))


def _flatten(record: Fields, prefix: str, depth_left: int, name: str) -> Iterator[tuple[str, Any]]:
    """Yield (column, value) for each field. {"position": {"lat": 1}} gives "position.lat"."""
    if not depth_left:
        raise _too_deep_error(name)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.", depth_left - 1, name)
        else:
            yield prefix + key, value


def _too_deep_error(name: str) -> InputError:
    return InputError(f"{name} nests JSON more than {MAX_NESTING_DEPTH} deep. Flatten it.")


def _to_frame(records: list[Fields], name: str, file_bytes: int) -> pd.DataFrame:
    keys = dict.fromkeys(key for record in records for key in record)
    check_table_size(name, file_bytes, 8 * len(keys) * len(records))
    columns = {key: _to_column([record.get(key) for record in records]) for key in keys}
    return pd.DataFrame(columns, pd.RangeIndex(len(records)))


def _to_column(values: list[Any]) -> "pd.Series[Any]":
    """Make a column of numbers or booleans if every value is one, and otherwise of text."""
    kinds = set(map(type, values))
    if kinds == {float} or kinds == {bool} or (kinds <= {int, float} and _fit_in_floats(values)):
        return pd.Series(values)
    text = (
        v
        if v is None or isinstance(v, str)
        else json.dumps(v)
        if isinstance(v, list | bool)
        else str(v)
        for v in values
    )
    return pd.Series(list(text), dtype="str")


def _fit_in_floats(numbers: list[float]) -> bool:
    return all(abs(number) < 2**53 for number in numbers)


def _epsg_code(declarations: list[Any], name: str) -> str | None:
    """Return the one EPSG code in the documents' `crs` members (GeoJSON 2008), if they have any.

    A link is refused, since it would have to be fetched.
    """
    codes = set()
    for declaration in declarations:
        text = json.dumps(declaration)
        if code := re.search(r'EPSG(?::[\d.]*:|:|/0/|", "properties": \{"code": )(\d+)', text):
            codes.add(f"EPSG:{code[1]}")
        elif "CRS84" in text:
            codes.add("EPSG:4326")
        else:
            codes.add("" if declaration is None else "?")
    if len(codes) > 1 or "?" in codes:
        raise InputError(f"{name} does not name its 'crs' by one EPSG code. Save it in WGS 84.")
    return codes.pop() or None


def _parse_geometry(
    records: list[Fields], name: str, locations: list[str], crs: str | None
) -> "GeoSeries":
    from geopandas import GeoSeries
    from pyproj.exceptions import CRSError
    from shapely.errors import ShapelyError
    from shapely.geometry import shape

    shapes: list[Any] = []
    for record, location in zip(records, locations, strict=True):
        try:
            shapes.append(shape(record["geometry"]) if record.get("geometry") else None)
        except (ShapelyError, *GEOMETRY_ERRORS) as error:
            raise InputError(f"{name}, {location} has no valid geometry. Mend it.") from error
    try:
        return GeoSeries(shapes, crs=crs)
    except CRSError as error:
        raise InputError(f"{name} has the unknown 'crs' {crs}. Save it in WGS 84.") from error
